# The benchmarks of docs/performance.md.

.PHONY: bench

bench: $(BUILD)/stacktap library $(TEST_TOOLS) $(BUILD)/tests/bench/minimal.bpf.o ## measure cost, beside peers (as root, after install-deps.sh bench)
	$(PYTHON) -B tests/bench/cost.py $<
	$(PYTHON) -B tests/bench/cost.py $< 60 3 names full
	$(PYTHON) -B tests/bench/otel.py $<
	$(PYTHON) -B tests/bench/sample.py $<
	$(PYTHON) -B tests/bench/agent.py
	$(PYTHON) -B tests/bench/slowdown.py $<
	$(PYTHON) -B tests/bench/java.py $<
	$(PYTHON) -B tests/bench/node.py $<
	$(PYTHON) -B tests/bench/interpreters.py $<
	$(PYTHON) -B tests/bench/dotnet_erlang.py $<
	$(PYTHON) -B tests/bench/dump.py $<
	$(PYTHON) -B tests/bench/scale.py $<
	$(PYTHON) -B tests/bench/waits.py $<
	$(PYTHON) -B tests/bench/heap.py $<
	$(PYTHON) -B tests/bench/symbols.py $(BUILD)/tests/tools/symbolize
	$(PYTHON) -B tests/bench/report.py $<
	$(PYTHON) -B tests/bench/flame.py $<
	$(PYTHON) -B tests/bench/history.py $<
	$(PYTHON) -B tests/bench/client.py $<
	$(PYTHON) -B tests/bench/trace.py $<
