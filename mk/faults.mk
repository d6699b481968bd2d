# The fault sweeps in full. `make test` runs only a sample of them.

.PHONY: test-faults
test-faults: all ## fail every allocation in turn, and more (as root; about ten minutes)
	cd tests && STACKTAP=$(abspath $(BUILD)/stacktap) STACKTAP_FAULTS=all $(PYTHON) -B -m pytest -q -rP -n 4 \
		--timeout 1800 report/test_report_faults.py live/test_faults.py live/test_shortages.py
