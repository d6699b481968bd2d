# A stacktap for the tests, whose registry also lists the Toy runtime of tests/toy/.

TOY := $(BUILD)/tests/toy

.PHONY: toy
toy unit-tests: $(TOY)/stacktap

# The linker takes the registry from here, and so leaves the one in the archive alone.
$(TOY)/stacktap: $(MAIN) $(TOY)/toy.o $(TOY)/registry.o $(BUILD)/internal.a $(COMMANDS)/LINK_PROGRAM
	$(call say,LINK)
	$(Q)$(call LINK_PROGRAM,$@,$(filter %.o %.a,$^))

$(TOY)/registry.o: user/runtime/registry.c $(COMMANDS)/COMPILE | $(GENERATED)
	$(call say,CC)
	$(Q)$(COMPILE) '-DTEST_RUNTIMES(X)=X(toy)' -MD -MP -c -o $@ $<

$(TOY)/toy.o tidy/tests/toy/toy.c compile_commands.json: | $(BUILD)/gen/tests/toy/toy.skel.h
