/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What every program needs. Definitions are weak, since several files are linked into one object.
 */
#pragma once

#include <linux/bpf.h>

#include "kernel.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define MAX_ERRNO 4095
#define MAX_PID_NAMESPACE_LEVEL 32

char LICENSE[] SEC("license") __weak = "Dual MIT/GPL";

/* The loader sets its size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps") __weak;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} lost SEC(".maps") __weak;

static __always_inline void count_loss(void)
{
	__u64 *count = bpf_map_lookup_elem(&lost, &(__u32){ 0 });

	if (count)
		__sync_fetch_and_add(count, 1);
}

static __always_inline void *reserve(__u64 size)
{
	void *room = bpf_ringbuf_reserve(&ring, size, 0);

	if (!room)
		count_loss();
	return room;
}

/* Without the barriers clang checks one copy of the number, and the verifier sees another used. */
static __always_inline __u64 at_most(__u64 number, __u64 limit)
{
	asm volatile("" : "+r"(number));
	if (number > limit)
		number = limit;
	asm volatile("" : "+r"(number));
	return number;
}

/* What the traced function returns, however many arguments this kernel gives it. */
static __always_inline __u64 result_of(void *context)
{
	__u64 result = 0;

	bpf_get_func_ret(context, &result);
	return result;
}

/* For the kinds of pointer that older verifiers will not let a program take from its context. */
static __always_inline const void *argument(void *context, __u32 position)
{
	__u64 value = 0;

	bpf_get_func_arg(context, position, &value);
	return (const void *)value;
}

/* As a positive errno: of a function that returns an int, and of one that returns a pointer. */
static __always_inline int error_of(void *context)
{
	int result = result_of(context);

	return result < 0 ? -result : result;
}

static __always_inline int pointer_error(const void *pointer)
{
	return (unsigned long)pointer >= (unsigned long)-MAX_ERRNO ? -(long)pointer : 0;
}

/*
 * The verifier restricts arithmetic on what it knows for a pointer, and allows none on a
 * tracepoint's argument that may be NULL. A copy is only a number to it.
 */
static __always_inline const void *as_number(const void *pointer)
{
	const void *copy = NULL;

	bpf_probe_read_kernel(&copy, sizeof(copy), &pointer);
	return copy;
}

/* A thread's number in a PID namespace (0 is the first), or 0 if it is outside of it. */
static __noinline __attribute__((unused)) __u32 number_in(const struct task_struct *task,
							  __u32 pid_namespace)
{
	if (!pid_namespace)
		return BPF_CORE_READ(task, pid);

	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);
	__u32 level = BPF_CORE_READ(pid, level);

	for (__u32 i = 0; i <= MAX_PID_NAMESPACE_LEVEL && i <= level; i++) {
		const struct upid *upid = (void *)(numbers + i * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(upid, ns, ns.inum) == pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __always_inline const struct task_struct *current_task(void)
{
	return (const struct task_struct *)bpf_get_current_task();
}
