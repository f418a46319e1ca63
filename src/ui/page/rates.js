// The recent rates of all ports, from the differences between the server's frames.

/**
 * @typedef {object} Frame
 * @property {string} id
 * @property {number} time_s
 * @property {number} processes
 * @property {number} queue_pairs
 * @property {number} memory_keys
 * @property {{link: number, state: string, gbps: number}[]} faults
 * @property {number[]} ends For each port, the counts of COUNTED.
 */

export const COUNTED = { sentBytes: 0, receivedBytes: 1, sentPackets: 2, lostPackets: 3 };
const COUNTS_PER_PORT = 4;
const SAMPLES_KEPT = 120;

export class Rates {
  constructor() {
    /** @type {Frame | null} */
    this.frame = null;
    /** @type {{time: number, rates: Float32Array}[]} */
    this.samples = [];
  }

  /** @param {Frame} frame */
  add(frame) {
    const before = this.frame;
    this.frame = frame;
    if (before) {
      const seconds = frame.time_s - before.time_s;
      const rates = new Float32Array(frame.ends.length).map(
        (_, i) => (frame.ends[i] - before.ends[i]) / seconds,
      );
      this.samples = [...this.samples.slice(1 - SAMPLES_KEPT), { time: frame.time_s, rates }];
    }
  }

  /**
   * @param {import("./fabric.js").Port} port
   * @param {number} counted
   */
  latest(port, counted) {
    return this.samples.at(-1)?.rates[port.index * COUNTS_PER_PORT + counted] ?? 0;
  }

  /**
   * @param {import("./fabric.js").Port} port
   * @param {number} counted
   */
  history(port, counted) {
    return this.samples.map((sample) => sample.rates[port.index * COUNTS_PER_PORT + counted]);
  }

  /** Of the samples, in seconds before the last. */
  times() {
    return this.samples.map((sample) => sample.time - (this.frame?.time_s ?? 0));
  }
}
