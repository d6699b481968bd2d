/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds a JVM's code cache and the layout of its objects, and checks them against its live code. */
#pragma once

#include "user/runtime/hotspot/hotspot_tables.h"
#include "user/runtime/runtime.h"

/* @tables must have been loaded, and @jvm must come zeroed. */
enum probe_verdict hotspot_probe(const struct hotspot_tables *tables, struct hotspot *jvm);
