/* Warnings that the shim has the report show. */
#pragma once

#include "preload/core/lane.h"

/* Whether a notice is to be sent, which is so once for each kind in each process. Notices that name
 * a library are sent every time. */
bool notice_is_due(wire_notice kind);

message notice_message(wire_notice kind, const char *subject);

/* Sends a notice on a busy lane, if it is due. */
void notice_send(lane *out, wire_notice kind, const char *subject);
