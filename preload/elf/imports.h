/* What the shim imports and only glibc has. preload.mk includes this in each source of the shim.
 *
 * A child inherits LD_PRELOAD whatever its C library, and musl's loader ends a program whose
 * libraries lack a symbol. So these references are weak, which also keeps glibc's loader from being
 * listed as a library that the shim needs. Under musl no code that uses them runs. */
#pragma once

__asm__(".weak _r_debug, __libc_stack_end, __clone, fcloseall\n"
        ".weak __register_atfork, __cxa_at_quick_exit\n"
        ".weak _IO_list_lock");
