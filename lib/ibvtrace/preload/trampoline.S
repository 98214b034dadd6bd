/* SPDX-License-Identifier: MIT */
/* Calls ROUTE(handle, name, version, return address), then jumps to what it returns. See dlsym.c. */

#if defined(__x86_64__)

	.macro trampoline name, route
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
	endbr64
	mov (%rsp), %rcx
	push %rdi
	.cfi_adjust_cfa_offset 8
	push %rsi
	.cfi_adjust_cfa_offset 8
	push %rdx
	.cfi_adjust_cfa_offset 8
	call \route
	pop %rdx
	.cfi_adjust_cfa_offset -8
	pop %rsi
	.cfi_adjust_cfa_offset -8
	pop %rdi
	.cfi_adjust_cfa_offset -8
	jmp *%rax
	.cfi_endproc
	.size \name, . - \name
	.endm

#elif defined(__aarch64__)

	.macro trampoline name, route
	.globl \name
	.type \name, %function
	.balign 4
\name:
	.cfi_startproc
	hint #34 /* bti c */
	stp x29, x30, [sp, #-48]!
	.cfi_def_cfa_offset 48
	.cfi_offset x29, -48
	.cfi_offset x30, -40
	mov x29, sp
	stp x0, x1, [sp, #16]
	str x2, [sp, #32]
	mov x3, x30
	bl \route
	mov x16, x0
	ldr x2, [sp, #32]
	ldp x0, x1, [sp, #16]
	ldp x29, x30, [sp], #48
	.cfi_restore x29
	.cfi_restore x30
	.cfi_def_cfa_offset 0
	br x16
	.cfi_endproc
	.size \name, . - \name
	.endm

#else
#error "dlsym() needs a trampoline for this architecture"
#endif

	.text
	trampoline dlsym, route_dlsym
	trampoline dlvsym, route_dlvsym

	.section .note.GNU-stack, "", %progbits
