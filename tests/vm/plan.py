"""Which live tests run on which machine. A name without brackets stands for all of its cases.

A capture costs a guest about seven seconds, so the quick plan has only what a kernel or an
architecture is most likely to break. A test for two CPUs must put up with a clock that jumps.
"""

from support.qemu import AMD64, ARM64, Machine


def tests(**files):
    return [
        f"live/{file}.py::test_{name}" for file, names in files.items() for name in names.split()
    ]


ESSENTIALS = tests(
    test_sandbox="table_and_naming_workers[4321]",
    test_stacks="signal_handler_is_whole_through_the_interrupted_code[dynamic]",
    test_processes="short_processes_are_whole_and_named[20-0.05-auto]",
    test_accounting="known_shares_and_cpu_total",
    test_waiting="sleeps_locks_and_pipes_take_as_long_as_the_workload_says[auto]",
    test_trace="probes_can_be_set_one_by_one_as_on_older_kernels",
    test_labels="each_thread_has_its_own_labels_over_those_of_the_process[shared]",
)

PYTHON = tests(test_python="known_shares[debian]")

STEPPED = tests(
    test_stepped_runtime="""stacks_are_whole_and_named[auto-work]
        stacks_are_whole_and_named[snapshot-spin]""",
)
STEPPED_WAITS = tests(
    test_stepped_runtime="thread_that_sleeps_throughout waits_that_end_are_stepped_in_the_kernel",
)

BUDGET = tests(test_bpf_budget="programs_are_within_their_budgets")

SETTINGS = tests(
    guest_machine="""frequency_above_the_limit_is_refused throttling_is_reported
        kptr_restrict_costs_only_kernel_names modules_are_named_even_if_loaded_meanwhile[asked]
        debians_paranoid_level_is_named_and_its_remedy_works""",
)

HOTPLUG = tests(guest_machine="cpu_is_sampled_whenever_it_is_online[cpu]")

MORE = tests(
    guest_machine="""modules_are_named_even_if_loaded_meanwhile[read] with_only_cgroup_v1
        labels_come_from_cgroup_v1_for_a_process_in_the_root_of_v2
        program_that_has_moved_to_huge_pages[hugetlb-auto]
        program_that_has_moved_to_huge_pages[hugetlb-file-snapshot]""",
    test_stacks="""frame_shapes_are_whole snapshots_alone_give_the_same_stacks[realigned]
        samples_in_prologues_are_whole samples_in_plt_stubs_are_whole[flags1]
        samples_in_the_vdso_are_whole signal_handler_on_another_stack_is_whole
        thread_reaches_its_own_entry recursion_past_the_limit_keeps_the_leaf_end[auto]
        code_without_any_unwind_data_is_whole
        frame_pointer_mode_follows_frame_pointers kernel_frames_sit_on_top_of_user_frames""",
    test_gaps="""skipped_caller_is_marked frame_pointer_mode_marks_functions_that_keep_none
        frame_pointers_without_unwind_data_leave_no_gap""",
    test_bare_code="""assembly unwind_data_that_leads_to_another_stack
        derived_step_that_arrives_after_no_call_is_not_believed[misleading-entry-auto]
        derived_step_that_arrives_after_no_call_is_not_believed[misleading_stub-function-snapshot]
        derived_step_into_generated_code_is_checked
        code_that_has_been_moved_to_anonymous_memory fiber_is_whole_up_to_its_entry
        snapshot_reaches_past_a_huge_frame""",
    test_budgets="tables_at_a_low_rate_take_their_memory_when_they_need_it",
    test_jit_maps="map_does_not_vouch_for_a_prologue_or_an_epilogue",
    test_processes="exec_at_the_same_addresses[auto] another_library_at_the_same_address[auto]",
    test_fallbacks="""without_bpf_loop_and_maple_trees_all_is_unwound_from_snapshots
        kernel_that_may_freeze_gets_only_frame_pointers""",
    test_host="doctor_on_a_good_machine in_its_own_time_namespace",
    test_python="waits_have_python_frames",
    test_waiting="""threads_that_never_wake_get_the_whole_capture max_samples_is_exact
        without_a_tracepoint_at_the_end_of_a_switch""",
    test_trace="""chains_are_those_of_the_source[jumps-timing]
        chains_are_those_of_the_source[signals-timing]
        a_program_that_switches_stacks_lives_and_has_its_calls_counted""",
    test_labels="""each_thread_has_its_own_labels_over_those_of_the_process[static]
        each_thread_has_its_own_labels_over_those_of_the_process[dlopen]""",
    test_events="four_threads_yield_400_ordered_rows past_labels_follow_the_programs_own_clock",
)

HEAP = tests(
    test_heap="each_way_to_allocate_counts_once[glibc] another_programs_probes_are_read",
    test_heap_uprobes="each_way_to_allocate_counts_once[glibc-104]",
    test_heap_go="command_has_what_it_had_at_its_exit",
)
WAKERS = tests(
    test_wakers="""waiting_for_a_lock_is_charged_to_its_holder[off-cpu-auto]
        timer_is_not_blamed_on_the_task_that_it_interrupts""",
)
EVENTS = tests(
    test_perf_events="every_page_fault_is_a_sample_at_a_period_of_one cycles_are_sampled_or_refused"
)

MORE_HOTPLUG = tests(guest_machine="cpu_is_sampled_whenever_it_is_online[wall]")
MANY_CPUS = tests(guest_machine="cpus_past_the_128th_are_sampled")
ONLY_ON_6_1 = tests(guest_machine="inode_as_from_linux_6_6_to_6_10")

# Linux 6.1 checks all global functions, as the older verifiers do that it stands in for here.
AS_OLDER = tests(guest_machine="as_rhel_9_0 with_mappings_in_no_known_tree")

# Lockdown cannot be undone, so the guest is stopped after it.
LAST_OF_A_BOOT = tests(guest_machine="lockdown_is_named")

WIDE = ESSENTIALS + PYTHON + STEPPED + STEPPED_WAITS + BUDGET + SETTINGS + MORE
WIDE += HEAP + WAKERS + EVENTS

# For EXTRA_KERNELS, which may be of any age. Each says which BPF helpers it has once it has booted.
ON_ANY_KERNEL = tests(
    test_host="doctor_on_a_good_machine",
    test_stacks="""signal_handler_is_whole_through_the_interrupted_code[dynamic]
        thread_reaches_its_own_entry kernel_frames_sit_on_top_of_user_frames
        frame_pointer_mode_follows_frame_pointers""",
    test_processes="""short_processes_are_whole_and_named[20-0.05-auto]
        another_library_at_the_same_address[auto]""",
    test_accounting="known_shares_and_cpu_total",
    test_bare_code="assembly[bare_realigned-auto] code_that_has_been_moved_to_anonymous_memory",
    test_ctl="a_whole_session[agent]",
    test_trace="""probes_can_be_set_one_by_one_as_on_older_kernels
        chains_are_those_of_the_source[jumps-timing]""",
    test_events="four_threads_yield_400_ordered_rows",
    test_perf_events="every_page_fault_is_a_sample_at_a_period_of_one",
    test_stepped_runtime="stacks_are_whole_and_named[snapshot-spin]",
)
NEED_LOOP = PYTHON + tests(
    test_stepped_runtime="stacks_are_whole_and_named[auto-work]",
    guest_machine="stacks_are_unwound_in_the_kernel",
    test_labels="""each_thread_has_its_own_labels_over_those_of_the_process[shared]
        capture_may_start_after_the_program""",
)
NEED_COPY = (
    STEPPED_WAITS
    + HEAP
    + WAKERS
    + tests(
        test_waiting="""sleeps_locks_and_pipes_take_as_long_as_the_workload_says[auto]
        threads_that_never_wake_get_the_whole_capture""",
    )
)
ONLY_WITH = dict.fromkeys(NEED_LOOP, "loop") | dict.fromkeys(NEED_COPY, "copy_from_user_task")
ONLY_WITHOUT = dict.fromkeys(tests(guest_machine="what_needs_bpf_loop_says_so"), "loop")
GIVEN = [*ON_ANY_KERNEL, *ONLY_WITH, *ONLY_WITHOUT, *LAST_OF_A_BOOT]

QUICK = {
    Machine(AMD64, "6.1"): ESSENTIALS + BUDGET + SETTINGS + AS_OLDER,
    Machine(AMD64, "6.1", cpus=2): HOTPLUG + LAST_OF_A_BOOT,
    Machine(ARM64, "6.1"): ESSENTIALS + PYTHON,
}

JAVA = tests(
    test_java="""known_shares[debian] inlined_loops_have_their_shares[debian]
        inlined_code_with_no_record_counts_as_the_compiled_method[debian]
        no_caller_is_skipped_in_prologues_epilogues_and_stubs[interpreted-debian]
        no_caller_is_skipped_in_prologues_epilogues_and_stubs[c1-debian]
        no_caller_is_skipped_in_prologues_epilogues_and_stubs[c2-debian]
        no_caller_is_skipped_in_prologues_epilogues_and_stubs[mixed-debian]
        snapshots_give_the_same_stacks[debian] each_collector[G1-debian]
        each_collector[Serial-debian] each_collector[Parallel-debian]
        each_concurrent_collector[Shenandoah-debian] each_concurrent_collector[Z-debian]
        collectors_barriers_in_the_interpreter[debian]
        method_that_throws_keeps_its_caller[c1-debian]
        frame_that_awaits_deoptimisation_keeps_its_inlined_calls[deoptimised-debian]
        jni_in_both_directions[compiled-debian]
        sleeping_threads_have_the_stacks_that_jstack_shows[wall-debian]""",
    test_heap_java="bytes_by_method_and_class_agree_with_the_jvms_count[debian]",
)

NODE = tests(
    test_node="""known_shares[system] known_shares_in_webassembly[system]
        no_caller_is_skipped_in_prologues_epilogues_and_builtins[interpreted-system]
        no_caller_is_skipped_in_prologues_epilogues_and_builtins[baseline-system]
        no_caller_is_skipped_in_prologues_epilogues_and_builtins[optimised-system]
        no_caller_is_skipped_in_webassembly[baseline-system]
        snapshots_give_the_same_stacks[system]
        files_and_lines_are_those_of_a_backtrace[baseline-system]
        inlined_calls_are_those_of_a_backtrace[system]
        regular_expressions_are_named_by_their_source[system] worker_threads[system]
        blocked_thread_has_the_stack_of_its_backtrace[wall-system]""",
)

INTERPRETERS = tests(
    test_interpreters="""known_shares[php-debian-tracing] known_shares[php-debian-function]
        known_shares[ruby-debian] known_shares[perl-debian]
        stacks_are_whole_and_agree_with_the_languages_backtrace[ruby-debian]
        stacks_are_whole_and_agree_with_the_languages_backtrace[perl-debian]
        stacks_are_whole_and_agree_with_the_languages_backtrace[php-debian]
        the_running_line_is_the_leafs[php-debian]
        compiled_regular_expression_is_under_its_call[php-debian]
        dump[php-debian] dump[ruby-debian] dump[perl-debian]""",
)

ERLANG = tests(
    test_erlang="""known_shares[debian] no_caller_is_skipped_or_made_up[debian]
        names_files_and_lines_are_those_of_a_backtrace[plain-debian]
        built_in_functions_are_in_the_same_stack[bif-debian]
        nifs_are_in_the_same_stack[dirty-debian]""",
)

GO = tests(
    test_go_stacks="""system_stack_leads_back_to_its_goroutine
        growing_stack_leads_back_to_its_goroutine
        schedulers_stack_begins_where_gos_own_profiles_have_it
        c_code_leads_back_to_a_stack_that_has_moved""",
)

# For `make test-runtimes`. The live tests themselves cover this machine's architecture.
RUNTIMES = {
    Machine(ARM64 if ARM64.is_foreign else AMD64, "6.1", has_runtimes=True): JAVA
    + NODE
    + INTERPRETERS
    + ERLANG
    + GO
}

FULL = {
    Machine(ARM64, "6.1"): WIDE + AS_OLDER + LAST_OF_A_BOOT,
    Machine(AMD64, "6.1"): WIDE + ONLY_ON_6_1 + AS_OLDER + LAST_OF_A_BOOT,
    Machine(AMD64, "6.12"): WIDE + LAST_OF_A_BOOT,
    Machine(ARM64, "6.1", cpus=2): HOTPLUG + MORE_HOTPLUG,
    Machine(AMD64, "6.1", cpus=2): HOTPLUG + MORE_HOTPLUG,
    Machine(AMD64, "6.12", cpus=2): HOTPLUG + MORE_HOTPLUG,
    Machine(AMD64, "6.1", cpus=130): MANY_CPUS,
}
