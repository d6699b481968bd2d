# The survey of whole stacks in real programs. docs/testing.md describes it.

.PHONY: survey

survey: $(BUILD)/stacktap ## show the share of whole stacks in Debian's programs, or those in PROGRAMS (as root)
	scripts/install-deps.sh survey
	$(PYTHON) -B tests/survey/run.py $< $(PROGRAMS)
