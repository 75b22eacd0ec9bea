/* What the programs of random_program.py are built from. stage.c is compiled once. This header
 * includes nothing, so that a generated program compiles quickly. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

typedef void body(void);
typedef __SIZE_TYPE__ size_t;

/* Each of these gives a zeroed word that the program can find again. */
void *volatile *in_global(void);
void *volatile *in_thread_local(void);
void *volatile *in_first_block(void); /* which a forked child has inherited */
void *volatile *in_private_mapping(void);
void *volatile *in_shared_mapping(void);
void *volatile *in_shared_file(void);
void *volatile *in_raw_mapping(void);
void *volatile *in_unforked_mapping(void);

/* Each of these keeps a block where no plain word points to it. */
void keep_protected_in_mapping(void *block);
void keep_protected_in_block(void *block);
void keep_in_epoll(void *block);
void keep_as_result_of_thread(void *block);
void keep_on_sleeping_thread(void *block);

void stage_begin(void);
void report(int held);

/* Each of these returns once `work` has ended. */
void on_joined_thread(body *work);
void on_detached_thread(body *work);
void on_forgotten_thread(body *work);
void in_handler(body *work);
void in_handler_on_own_stack(body *work);
void in_child(body *work);

/* These threads run until the process ends. */
void start_allocating_thread(void);
void start_writing_thread(void);

/* Any word of a live frame counts as a pointer, also one that an earlier call left there. So a
 * program calls this before a function that is still running when an inspection comes. */
void wipe_stack(void);

#ifdef __cplusplus
}
#endif
