# The libFuzzer targets of tests/fuzz/, which are all in one program.

# The tests' short runs would not repay the optimiser's time.
FUZZ_LEVEL := $(if $(filter fuzz,$(MAKECMDGOALS)),-O1,-O0)
FUZZ := $(BUILD)/fuzz$(FUZZ_LEVEL)

# Only these are instrumented. Whatever else they need comes from the ordinary build.
FUZZED := $(wildcard tests/fuzz/*.c) $(filter \
	$(patsubst %,base/%.c,hashmap interner moment parse text vector) \
	base/elf_% base/go_% symbolize/% user/unwind/% user/profile/% \
	$(patsubst %,user/process/%.c,cgroup_path mapping processes side_band) \
	$(patsubst %,user/runtime/%.c,cpython_code cpython_file cpython_layout go_labels otel_variable) \
	$(patsubst %,user/capture/%.c,event_note event_ring kernel_types label_decode published) \
	$(patsubst %,user/view/%.c,columns html html_frames marks_table sums table tree) \
	$(patsubst %,user/trace/%.c,arch_$(ARCH) exits landings names needed object planner) \
	$(patsubst %,user/agent/%.c,control http_address http_query http_token label_list mark_request \
		file_pattern snapshot_body push/credentials push/otlp push/spool) \
	$(patsubst %,user/cmd/%.c,agent_flags capture_flags config flags push_flags), $(SOURCES))
FUZZED_OBJECTS := $(FUZZED:%.c=$(FUZZ)/%.o)

FUZZ_SANITIZERS := -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

.PHONY: fuzzer fuzz

fuzzer: $(FUZZ)/fuzzer ## build the fuzz targets, which needs clang's sanitizer libraries

fuzz: $(FUZZ)/fuzzer $(BUILD)/stacktap ## fuzz each parser, or those in TARGET, for SECONDS (180)
	PYTHONPATH=tests STACKTAP=$(BUILD)/stacktap $(PYTHON) -B tests/fuzz/fuzzing.py $< $(or $(SECONDS),180) $(TARGET)

# At a fixed address, since the ASan of clang 14 can clash with a randomised one.
$(FUZZ)/fuzzer: $(FUZZED_OBJECTS) $(BUILD)/internal.a
	$(call say,LINK)
	$(Q)$(CLANG) -no-pie $(FUZZ_SANITIZERS) $(FUZZ_LEVEL) -o $@ $^ $(LDLIBS)

# The depth of the stack, as a kind of coverage, would make one run differ from the next.
$(FUZZED_OBJECTS): $(FUZZ)/%.o: %.c Makefile mk/fuzz.mk | $(GENERATED)
	$(call say,CC)
	$(Q)$(CLANG) $(filter-out $(SANITIZERS) $(CFLAGS),$(ALL_CFLAGS)) \
		$(FUZZ_SANITIZERS) -fno-sanitize-coverage=stack-depth -gline-tables-only $(FUZZ_LEVEL) \
		$(STAND_INS) -MD -MP -c -o $@ $<

# An input must not lead to the machine's processes and cgroups. The targets define these.
$(FUZZ)/user/process/mapping.o: STAND_INS := -Dfopen=fuzz_open_maps
$(FUZZ)/user/agent/http_query.o: STAND_INS := -Dsyscall=fuzz_pidfd_open \
	-Dcgroup_mount_point=fuzz_cgroup_root

-include $(FUZZED_OBJECTS:.o=.d)
