/* How a recorder marks its profile as being written, and how others can tell. */
#ifndef COMMON_STORE_LOCK_H
#define COMMON_STORE_LOCK_H

#include <stdbool.h>

/* Locks the file at `path` for as long as its writable `descriptor` stays open. Returns false if
 * another recorder has it. Call it before store_create. */
bool store_lock(const char *path, int descriptor);
bool store_is_locked(int descriptor);

/* False while a recorder in another pid namespace has the file, whose pids then mean nothing here.
 */
bool store_lock_shares_pids(int descriptor);

#endif
