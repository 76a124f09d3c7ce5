/* A backend with faults to switch on, which measures `graft conform`. It is one of three sound backends, behind a host
 * table that changes what they register. The variable FAULT names both, as in "device/overlap"; "device/" is sound. */
#ifndef GRAFT_TESTS_CONFORM_FAULTS_H
#define GRAFT_TESTS_CONFORM_FAULTS_H

#include "cli/template/device/chip.h"

/* faulty.c */
bool has_fault(const char *name);
extern const graft_host *core;
extern graft_pass sound_pass;

/* device_faults.c and host_faults.c: each replaces some slots. */
void spoil_device_pass(graft_pass *pass);
void spoil_devices(graft_devices *devices);
void spoil_allocator(graft_allocator *allocator);
void spoil_host_pass(graft_pass *pass);

#endif
