# The libFuzzer targets of tests/fuzz/, which are all in one program.

# The tests run each target only briefly, so their fuzzer is built at -O0, which compiles faster.
FUZZ_LEVEL := $(if $(filter fuzz,$(MAKECMDGOALS)),-O1,-O0)
FUZZ := $(BUILD)/fuzz$(FUZZ_LEVEL)

# Only these sources are instrumented. The rest of the fuzzer comes from the ordinary build.
FUZZED_PATTERNS := base/elf/elf_% base/elf/go_% symbolize/% user/unwind/% user/profile/% \
	$(patsubst %,base/%.c,hashmap interner parse text time_parse vector) \
	$(patsubst %,user/process/%.c,cgroup_path mapping processes side_band) \
	$(patsubst %,user/runtime/%.c,frame_names interpreted_copy interpreter_merge machine_code \
		process_memory runtime_files runtime_processes runtimes stack) \
	$(foreach name,beam cpython dotnet hotspot perl php ruby v8,user/runtime/$(name)/%) \
	user/capture/unwinding/pending_unwind.c user/capture/unwinding/step_batches.c \
	user/labels/go_labels.c user/capture/config/event_names.c \
	$(patsubst %,user/capture/heap/%.c,go_heap go_listings searches) \
	user/kernel/kernel_types.c \
	$(patsubst %,user/capture/%.c,usdt/usdt_note usdt/usdt_ring collect/label_decode collect/published) \
	$(patsubst %,user/view/%.c,callers columns firefox flat_frames html json marks_table sums table \
		tree waits windows) user/history/window.c \
	user/decode/% $(patsubst %,user/trace/%.c,exits landings names needed object planner) \
	user/session/label_list.c \
	$(patsubst %,user/control/%.c,control mark_request snapshot_body) \
	$(patsubst %,user/agent/%.c,file_pattern http/http_address http/http_query http/http_token \
		push/credentials push/otlp push/spool) \
	$(patsubst %,user/cmd/%.c,agent_flags capture_flags config flags push_flags)
$(foreach pattern,$(FUZZED_PATTERNS),$(if $(filter $(pattern),$(SOURCES)),, \
	$(error mk/fuzz.mk names $(pattern), which matches no source file)))
FUZZED := $(wildcard tests/fuzz/*.c) $(filter $(FUZZED_PATTERNS),$(SOURCES))
FUZZED_OBJECTS := $(FUZZED:%.c=$(FUZZ)/%.o)

FUZZ_SANITIZERS := -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

# Coverage of the stack's depth is off, because it makes one run differ from the next.
COMPILE_FUZZED$(FUZZ_LEVEL) = $(CLANG) $(filter-out $(SANITIZERS) $(CFLAGS),$(ALL_CFLAGS)) \
	$(FUZZ_SANITIZERS) -fno-sanitize-coverage=stack-depth -gline-tables-only $(FUZZ_LEVEL)
RECORDED += COMPILE_FUZZED$(FUZZ_LEVEL)

.PHONY: fuzzer fuzz

fuzzer: $(FUZZ)/fuzzer ## build the fuzz targets, which needs clang's sanitizer libraries

fuzz: $(FUZZ)/fuzzer $(BUILD)/stacktap ## fuzz each parser, or those in TARGET, for SECONDS (180)
	PYTHONPATH=tests STACKTAP=$(BUILD)/stacktap $(PYTHON) -B tests/fuzz/fuzzing.py $< $(or $(SECONDS),180) $(TARGET)

# -no-pie, because a randomised load address can collide with the shadow memory of clang 14's ASan.
$(FUZZ)/fuzzer: $(FUZZED_OBJECTS) $(BUILD)/internal.a
	$(call say,LINK)
	$(Q)$(CLANG) -no-pie $(FUZZ_SANITIZERS) $(FUZZ_LEVEL) -o $@ $^ $(LIBS)

$(FUZZED_OBJECTS): $(FUZZ)/%.o: %.c $(COMMANDS)/COMPILE_FUZZED$(FUZZ_LEVEL) mk/fuzz.mk | $(GENERATED)
	$(call say,CC)
	$(Q)$(COMPILE_FUZZED$(FUZZ_LEVEL)) $(STAND_INS) -MD -MP -c -o $@ $<

# A fuzzed input must not reach the machine's real processes, cgroups and files, so these calls go
# to stand-ins that the fuzz targets define.
$(FUZZ)/user/process/mapping.o: STAND_INS := -Dfopen=fuzz_open_maps
$(FUZZ)/user/agent/http/http_query.o: STAND_INS := -Dsyscall=fuzz_pidfd_open \
	-Dcgroup_mount_point=fuzz_cgroup_root
$(FUZZ)/user/runtime/dotnet/dotnet_names.o: STAND_INS := -Dmemory_worker_open=fuzz_open_side_file

# The input plays the part of the memory workers.
$(FUZZ)/user/runtime/runtime_processes.o: STAND_INS := -Dworker_pool_submit=fuzz_submit \
	-Dworker_pool_take=fuzz_take

-include $(FUZZED_OBJECTS:.o=.d)
