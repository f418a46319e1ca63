#include "relay/cipher.h"

#include "base/library.h"
#include "wire/cursor.h"
#include "wire/encapsulation.h"

#include <ctype.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    VERSION = 1,
    SESSION_AT = 4,
    NONCE_AT = 4, /* The session and the counter. */
    WORD_BITS = 64,
    WINDOW_WORDS = VB_REPLAY_WINDOW / WORD_BITS + 1,
    /* Well within what one AES-GCM key may protect. */
    RENEW_AFTER = 1 << 26,
    RENEW_EVERY = 1 << 10,
    KEY_FILE_MAX = 512,
};

struct vb_cipher {
    struct vb_key shared;
    uint32_t own_address;
    uint32_t peer_address;

    EVP_CIPHER_CTX *out;
    uint64_t out_session;
    uint32_t out_counter;

    EVP_CIPHER_CTX *in;
    EVP_CIPHER_CTX *trial; /* For a datagram that claims to start a session. */
    bool has_session;
    uint64_t in_session;
    uint8_t offered_salt[VB_SALT_BYTES];
    uint32_t highest;
    uint64_t seen[WINDOW_WORDS]; /* A ring, as in RFC 6479. */
};

struct header {
    enum vb_datagram_kind kind;
    uint64_t session;
    uint32_t counter;
};

static struct {
    __typeof__(CRYPTO_memcmp) *CRYPTO_memcmp;
    __typeof__(EVP_CIPHER_CTX_ctrl) *EVP_CIPHER_CTX_ctrl;
    __typeof__(EVP_CIPHER_CTX_free) *EVP_CIPHER_CTX_free;
    __typeof__(EVP_CIPHER_CTX_new) *EVP_CIPHER_CTX_new;
    __typeof__(EVP_CipherFinal_ex) *EVP_CipherFinal_ex;
    __typeof__(EVP_CipherInit_ex) *EVP_CipherInit_ex;
    __typeof__(EVP_CipherUpdate) *EVP_CipherUpdate;
    __typeof__(EVP_aes_256_gcm) *EVP_aes_256_gcm;
    __typeof__(EVP_sha256) *EVP_sha256;
    __typeof__(HMAC) *HMAC;
    __typeof__(OPENSSL_hexchar2int) *OPENSSL_hexchar2int;
    __typeof__(RAND_bytes) *RAND_bytes;
} ssl;

bool vb_cipher_load(struct vb_error *error)
{
    static const struct vb_import imports[] = {
        VB_IMPORT(ssl, CRYPTO_memcmp),
        VB_IMPORT(ssl, EVP_CIPHER_CTX_ctrl),
        VB_IMPORT(ssl, EVP_CIPHER_CTX_free),
        VB_IMPORT(ssl, EVP_CIPHER_CTX_new),
        VB_IMPORT(ssl, EVP_CipherFinal_ex),
        VB_IMPORT(ssl, EVP_CipherInit_ex),
        VB_IMPORT(ssl, EVP_CipherUpdate),
        VB_IMPORT(ssl, EVP_aes_256_gcm),
        VB_IMPORT(ssl, EVP_sha256),
        VB_IMPORT(ssl, HMAC),
        VB_IMPORT(ssl, OPENSSL_hexchar2int),
        VB_IMPORT(ssl, RAND_bytes),
        {NULL, NULL},
    };
    return vb_library_load("libcrypto.so.3", "libssl3", imports, error);
}

static bool read_key(FILE *file, struct vb_key *key)
{
    char text[KEY_FILE_MAX + 1] = "";
    const size_t length = fread(text, 1, KEY_FILE_MAX, file);
    size_t digits = 0;
    for (size_t at = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; at < length; at++) {
        const int digit = ssl.OPENSSL_hexchar2int((unsigned char)text[at]);
        if (digit >= 0 && digits < 2 * (size_t)VB_KEY_BYTES) {
            key->bytes[digits / 2] = (uint8_t)(key->bytes[digits / 2] << 4 | digit);
            digits++;
        } else if (!isspace((unsigned char)text[at])) {
            return false;
        }
    }
    return digits == 2 * (size_t)VB_KEY_BYTES && length < KEY_FILE_MAX;
}

bool vb_key_load(struct vb_key *key, const char *path, struct vb_error *error)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        vb_fail_errno(error, "cannot read the key file %s", path);
        error->status = VB_EXIT_USAGE;
        return false;
    }
    struct stat status;
    *key = (struct vb_key){0};
    const bool is_private = fstat(fileno(file), &status) == 0 && (status.st_mode & 077) == 0;
    const bool is_key = read_key(file, key);
    fclose(file);
    if (!is_key) {
        return vb_fail_usage(error,
                             "%s is no key: it must hold %d hexadecimal digits, as from `openssl "
                             "rand -hex %d`",
                             path, 2 * VB_KEY_BYTES, VB_KEY_BYTES);
    }
    return is_private ||
           vb_fail_usage(error, "others have access to the key file %s; use `chmod 600`", path);
}

static void write_header(uint8_t *at, struct header header)
{
    vb_put(&at, SESSION_AT, (uint32_t)header.kind << 24 | VERSION << 16);
    vb_put(&at, 8, header.session);
    vb_put(&at, 4, header.counter);
}

/* The header tells a session's key from a grant's tag. `is_ours` is whether we send in the session.
 */
static bool derive(const struct vb_cipher *cipher, struct header header, bool is_ours,
                   const uint8_t salt[VB_SALT_BYTES], struct vb_key *derived)
{
    uint8_t input[VB_SEAL_HEADER_BYTES + VB_SALT_BYTES + 2 * sizeof(uint32_t)];
    uint8_t *at = input + VB_SEAL_HEADER_BYTES + VB_SALT_BYTES;
    write_header(input, header);
    memcpy(input + VB_SEAL_HEADER_BYTES, salt, VB_SALT_BYTES);
    vb_put(&at, 4, is_ours ? cipher->own_address : cipher->peer_address);
    vb_put(&at, 4, is_ours ? cipher->peer_address : cipher->own_address);
    return ssl.HMAC(ssl.EVP_sha256(), cipher->shared.bytes, VB_KEY_BYTES, input, sizeof input,
                    derived->bytes, NULL) != NULL;
}

static bool set_key(const struct vb_cipher *cipher, EVP_CIPHER_CTX *context, uint64_t session,
                    const uint8_t salt[VB_SALT_BYTES])
{
    const bool is_ours = context == cipher->out;
    struct vb_key key;
    return derive(cipher, (struct header){VB_DATAGRAM_SEALED, session, 0}, is_ours, salt, &key) &&
           ssl.EVP_CipherInit_ex(context, ssl.EVP_aes_256_gcm(), NULL, key.bytes, NULL, is_ours) ==
               1;
}

static bool start_session(struct vb_cipher *cipher, const uint8_t salt[VB_SALT_BYTES])
{
    const bool started =
        ssl.RAND_bytes((uint8_t *)&cipher->out_session, sizeof cipher->out_session) == 1 &&
        set_key(cipher, cipher->out, cipher->out_session, salt);
    cipher->out_counter = started ? 0 : UINT32_MAX;
    return started;
}

/* The peer can open nothing of such a session, and answers with a grant. */
static bool start_ungranted(struct vb_cipher *cipher)
{
    uint8_t salt[VB_SALT_BYTES];
    return ssl.RAND_bytes(salt, sizeof salt) == 1 && start_session(cipher, salt);
}

struct vb_cipher *vb_cipher_new(const struct vb_key *key, uint32_t own_address,
                                uint32_t peer_address)
{
    struct vb_cipher *cipher = malloc(sizeof *cipher);
    if (cipher == NULL) {
        return NULL;
    }
    *cipher = (struct vb_cipher){.shared = *key,
                                 .own_address = own_address,
                                 .peer_address = peer_address,
                                 .out = ssl.EVP_CIPHER_CTX_new(),
                                 .in = ssl.EVP_CIPHER_CTX_new(),
                                 .trial = ssl.EVP_CIPHER_CTX_new()};
    if (cipher->out == NULL || cipher->in == NULL || cipher->trial == NULL ||
        ssl.RAND_bytes(cipher->offered_salt, VB_SALT_BYTES) != 1 || !start_ungranted(cipher)) {
        vb_cipher_free(cipher);
        return NULL;
    }
    return cipher;
}

void vb_cipher_free(struct vb_cipher *cipher)
{
    ssl.EVP_CIPHER_CTX_free(cipher->out);
    ssl.EVP_CIPHER_CTX_free(cipher->in);
    ssl.EVP_CIPHER_CTX_free(cipher->trial);
    explicit_bzero(cipher, sizeof *cipher);
    free(cipher);
}

static bool begin_datagram(EVP_CIPHER_CTX *context, const uint8_t *header)
{
    int unused = 0;
    return ssl.EVP_CipherInit_ex(context, NULL, NULL, NULL, header + NONCE_AT, -1) == 1 &&
           ssl.EVP_CipherUpdate(context, NULL, &unused, header, VB_SEAL_HEADER_BYTES) == 1;
}

uint32_t vb_cipher_seal(struct vb_cipher *cipher, const struct iovec *parts, size_t count,
                        uint8_t *sealed)
{
    if (cipher->out_counter == UINT32_MAX && !start_ungranted(cipher)) {
        return 0;
    }
    write_header(sealed,
                 (struct header){VB_DATAGRAM_SEALED, cipher->out_session, cipher->out_counter++});
    uint8_t *at = sealed + VB_SEAL_HEADER_BYTES;
    int written = 0;
    bool is_good = begin_datagram(cipher->out, sealed);
    for (size_t i = 0; is_good && i < count; i++, at += written) {
        is_good = ssl.EVP_CipherUpdate(cipher->out, at, &written, parts[i].iov_base,
                                       (int)parts[i].iov_len) == 1;
    }
    is_good =
        is_good && ssl.EVP_CipherFinal_ex(cipher->out, at, &written) == 1 &&
        ssl.EVP_CIPHER_CTX_ctrl(cipher->out, EVP_CTRL_GCM_GET_TAG, VB_SEAL_TAG_BYTES, at) == 1;
    return is_good ? (uint32_t)(at + VB_SEAL_TAG_BYTES - sealed) : 0;
}

static bool decrypt(EVP_CIPHER_CTX *context, uint8_t *bytes, uint32_t length)
{
    uint8_t *contents = bytes + VB_SEAL_HEADER_BYTES;
    uint8_t *tag = bytes + length - VB_SEAL_TAG_BYTES;
    int written = 0;
    return begin_datagram(context, bytes) &&
           ssl.EVP_CipherUpdate(context, contents, &written, contents, (int)(tag - contents)) ==
               1 &&
           ssl.EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, VB_SEAL_TAG_BYTES, tag) == 1 &&
           ssl.EVP_CipherFinal_ex(context, tag, &written) == 1;
}

/* False for a counter that has come before, or is too old to tell. */
static bool note_counter(struct vb_cipher *cipher, uint32_t counter)
{
    if ((uint64_t)counter + VB_REPLAY_WINDOW <= cipher->highest) {
        return false;
    }
    for (uint32_t word = counter / WORD_BITS, cleared = 0;
         word > cipher->highest / WORD_BITS && cleared < WINDOW_WORDS; word--, cleared++) {
        cipher->seen[word % WINDOW_WORDS] = 0;
    }
    cipher->highest = (uint32_t)vb_max(cipher->highest, counter);
    uint64_t *word = &cipher->seen[counter / WORD_BITS % WINDOW_WORDS];
    const uint64_t bit = UINT64_C(1) << counter % WORD_BITS;
    const bool is_new = (*word & bit) == 0;
    *word |= bit;
    return is_new;
}

static void grant(const struct vb_cipher *cipher, uint64_t session, struct vb_opening *opening)
{
    const struct header header = {VB_DATAGRAM_GRANT, session, 0};
    struct vb_key tag;
    if (derive(cipher, header, false, cipher->offered_salt, &tag)) {
        write_header(opening->answer, header);
        memcpy(opening->answer + VB_SEAL_HEADER_BYTES, cipher->offered_salt, VB_SALT_BYTES);
        memcpy(opening->answer + VB_GRANT_BYTES - VB_SEAL_TAG_BYTES, tag.bytes, VB_SEAL_TAG_BYTES);
        opening->answer_bytes = VB_GRANT_BYTES;
    }
}

static struct vb_opening take_grant(struct vb_cipher *cipher, struct header header,
                                    const uint8_t *bytes)
{
    const uint8_t *salt = bytes + VB_SEAL_HEADER_BYTES;
    struct vb_opening opening = {.end = VB_OPENED_NOTHING};
    struct vb_key tag;
    if (!derive(cipher, header, true, salt, &tag) ||
        ssl.CRYPTO_memcmp(tag.bytes, salt + VB_SALT_BYTES, VB_SEAL_TAG_BYTES) != 0) {
        opening.end = VB_OPEN_UNAUTHENTIC;
    } else if (header.session == cipher->out_session && start_session(cipher, salt)) {
        opening.answer_bytes = vb_cipher_seal(cipher, NULL, 0, opening.answer);
    }
    return opening;
}

static bool adopt_session(struct vb_cipher *cipher, uint64_t session, uint8_t *bytes,
                          uint32_t length)
{
    EVP_CIPHER_CTX *trial = cipher->trial;
    if (!set_key(cipher, trial, session, cipher->offered_salt) || !decrypt(trial, bytes, length) ||
        ssl.RAND_bytes(cipher->offered_salt, VB_SALT_BYTES) != 1) {
        return false;
    }
    cipher->trial = cipher->in;
    cipher->in = trial;
    cipher->has_session = true;
    cipher->in_session = session;
    cipher->highest = 0;
    memset(cipher->seen, 0, sizeof cipher->seen);
    return true;
}

static struct vb_opening take_sealed(struct vb_cipher *cipher, struct header header, uint8_t *bytes,
                                     uint32_t length)
{
    struct vb_opening opening = {.end = VB_OPEN_UNAUTHENTIC, .length = length - VB_SEAL_BYTES};
    if (cipher->has_session && header.session == cipher->in_session) {
        if (!decrypt(cipher->in, bytes, length)) {
            return opening;
        }
    } else if (adopt_session(cipher, header.session, bytes, length)) {
        /* The peer may have restarted, and would then lose our next frame. */
        opening.answer_bytes = vb_cipher_seal(cipher, NULL, 0, opening.answer);
    } else {
        opening.end = opening.length == 0 ? VB_OPENED_NOTHING : VB_OPEN_UNAUTHENTIC;
        grant(cipher, header.session, &opening);
        return opening;
    }
    opening.end = !note_counter(cipher, header.counter) ? VB_OPEN_REPLAYED
                  : opening.length == 0                 ? VB_OPENED_NOTHING
                                                        : VB_OPENED;
    if (header.counter >= RENEW_AFTER && header.counter % RENEW_EVERY == 0) {
        grant(cipher, header.session, &opening);
    }
    return opening;
}

struct vb_opening vb_cipher_open(struct vb_cipher *cipher, uint8_t *bytes, uint32_t length)
{
    const struct vb_opening refusal = {.end = VB_OPEN_UNAUTHENTIC};
    const uint8_t *at = bytes;
    struct header header;
    if (length < VB_SEAL_BYTES) {
        return refusal;
    }
    header.kind = (enum vb_datagram_kind)vb_take(&at, 1);
    const bool is_known = vb_take(&at, SESSION_AT - 1) == VERSION << 16;
    header.session = vb_take(&at, 8);
    header.counter = (uint32_t)vb_take(&at, 4);
    if (is_known && header.kind == VB_DATAGRAM_GRANT && length == VB_GRANT_BYTES) {
        return take_grant(cipher, header, bytes);
    }
    return is_known && header.kind == VB_DATAGRAM_SEALED
               ? take_sealed(cipher, header, bytes, length)
               : refusal;
}
