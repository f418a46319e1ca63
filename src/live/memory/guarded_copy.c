#include "live/memory/guarded_copy.h"

#include "live/memory/move.h"

#if defined(__x86_64__) && __has_include(<sys/rseq.h>)
#include <sys/rseq.h>

static struct rseq *thread_sequence(void)
{
    return (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
}

bool vb_guarded_copy_is_available(void)
{
    return __rseq_size != 0 && (int32_t)thread_sequence()->cpu_id >= 0;
}

/* The kernel sends a thread that it interrupts between labels 1 and 2 to label 4. It is never
 * inlined, so that its descriptor and abort code are emitted once. */
__attribute__((noinline)) bool vb_guarded_copy(void *to, const void *from, size_t length,
                                               const atomic_bool *revoked)
{
    const size_t last = length >= VB_LAST_BYTES ? VB_LAST_BYTES : 0;
    bool refused = false;
    __asm__ volatile(".pushsection .data.rel.ro.local, \"aw\"\n"
                     ".balign 32\n"
                     "3: .long 0, 0\n"
                     "   .quad 1f, 2f - 1f, 4f\n"
                     ".popsection\n"
                     "   jmp 4f\n"
                     "   .long %c[signature]\n"
                     "4: leaq 3b(%%rip), %%rax\n"
                     "   movq %%rax, %[current]\n"
                     "1: movb %[revoked], %[refused]\n"
                     "   testb %[refused], %[refused]\n"
                     "   jnz 2f\n"
                     "   movq %[to], %%rdi\n"
                     "   movq %[from], %%rsi\n"
                     "   movq %[body], %%rcx\n"
                     "   jrcxz 5f\n"
                     "   rep movsb\n"
                     "5: testq %[last], %[last]\n"
                     "   jz 2f\n"
                     "   movq (%%rsi), %%rax\n"
                     "   movq %%rax, (%%rdi)\n"
                     "2:\n"
                     : [refused] "=&q"(refused), [current] "=m"(thread_sequence()->rseq_cs)
                     : [to] "r"(to), [from] "r"(from), [body] "r"(length - last), [last] "r"(last),
                       [revoked] "m"(*(const volatile bool *)revoked), [signature] "i"(RSEQ_SIG)
                     : "rax", "rcx", "rsi", "rdi", "memory", "cc");
    return !refused;
}

#else

bool vb_guarded_copy_is_available(void)
{
    return false;
}

bool vb_guarded_copy(VB_UNUSED void *to, VB_UNUSED const void *from, VB_UNUSED size_t length,
                     VB_UNUSED const atomic_bool *revoked)
{
    return false;
}

#endif
