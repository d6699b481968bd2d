# The soak of tests/soak/.

.PHONY: soak

soak: $(BUILD)/stacktap library ## run the agent under churn for 30 minutes, or SECONDS (as root)
	STACKTAP=$(abspath $<) $(PYTHON) -B tests/soak/run.py $(SECONDS)
