/* For a thread that works briefly whenever it is woken. */
#pragma once

/* Since Linux 6.12, a thread that asks for short time slices preempts one that spins. Does nothing
 * when called again. */
void vb_ask_for_prompt_wakings(void);
