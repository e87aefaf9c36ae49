# Tools are fetched into a cache outside the checkout; see CONTRIBUTING.md.
TOOLS := e2e/env/tools
CLUSTER_RUN := e2e/env/cluster run
SCRIPTS := .ci/run src/spark/agent/build src/spark/agent/localize.sh e2e/conformance/yarn e2e/hadoop/build examples/livy/bin/spark-submit $(wildcard e2e/env/*)

# Keeps Python's leftovers out of the checkout.
export PYTHONDONTWRITEBYTECODE := 1

.PHONY: help demo test lint unit test-api chaos feasibility e2e e2e-spark35 e2e-airflow e2e-yarn down conformance conformance-record harness
.PHONY: packages simulation conformance-clock agent bench bench-engine bench-operator bench-job
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-18s %s\n", $$1, $$2}' Makefile

demo: ## Two Spark jobs share a real cluster; KEEP=1 leaves it up
	@e2e/env/packages build
	@$(CLUSTER_RUN) python e2e/demo.py

test: packages lint unit test-api e2e ## All of the four below

lint: harness ## Formatting, Clippy, cargo-deny, javac, shellcheck, ruff, mypy, Biome, tsc and the chart
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --test '*' -- -D warnings
	$(TOOLS) deny cargo deny --locked --workspace check bans licenses sources
	$(TOOLS) deny e2e/env/advisories
	$(TOOLS) lint shellcheck --external-sources --source-path=SCRIPTDIR $(SCRIPTS)
	$(TOOLS) spark sh -c 'javac -proc:none -Xlint:all,-path,-classfile -Werror -cp "$$(find_spark_home.py)/jars/*" -d target/probe tests/cluster/harness/*.java'
	e2e/hadoop/build
	$(TOOLS) spark src/spark/agent/build check
	$(TOOLS) lint ruff check --no-cache e2e
	$(TOOLS) lint ruff format --no-cache --check e2e
	$(TOOLS) base mypy --config-file e2e/pyproject.toml --cache-dir /dev/null e2e
	$(TOOLS) page biome ci --error-on-warnings src/web/page
	$(TOOLS) page tsc --project src/web/page/jsconfig.json
	$(TOOLS) base helm lint --strict charts/bobbin
	$(TOOLS) base helm lint --strict charts/bobbin --namespace bobbin --values examples/values.yaml

unit: ## Unit and property tests
	cargo test --locked --workspace

test-api: ## Tests against a real API server; ARGS filters them
	RUST_TEST_THREADS=$${RUST_TEST_THREADS:-3} $(TOOLS) spark,base,server,etcd,lua,promtool,clients cargo test --locked --test cluster -- $(ARGS)

chaos: ## 200 faults against two replicas and a real API server; SEED and FAULTS are optional
	SEED=$(or $(SEED),$$(date +%s)) FAULTS=$(or $(FAULTS),200) $(TOOLS) base,server,etcd cargo test --locked --test cluster -- chaos::nothing_is_lost --nocapture

feasibility: ## Bobbin against kube-scheduler on 40 random clusters; SEED and COUNT are optional
	SEED=$(or $(SEED),$$(date +%s)) COUNT=$(or $(COUNT),40) $(TOOLS) base,server,etcd cargo test --locked --test cluster -- feasibility::bobbin --nocapture

e2e: ## The chart and real Spark on real kubelets; ARGS goes to pytest
	@$(CLUSTER_RUN) pytest e2e $(ARGS)

e2e-spark35: ## Scale-down, the shuffle service and the driver's agent on Spark 3.5
	$(TOOLS) spark35,base,server,etcd cargo test --locked --test cluster -- shuffle_service::sparks_client
	@SPARK_VERSION=3.5.7 $(CLUSTER_RUN) pytest e2e/test_shuffle.py e2e/test_agent.py $(ARGS)

e2e-airflow: ## Jobs from real Airflow's two Spark operators
	@$(TOOLS) airflow $(CLUSTER_RUN) pytest e2e/test_airflow.py $(ARGS)

e2e-yarn: ## Every job of the corpus on real YARN and on Bobbin; ARGS goes to pytest
	@CORPUS=all $(CLUSTER_RUN) pytest e2e/test_yarn.py $(ARGS)

bench: ## All of the three below; it fails if a target is missed
	$(MAKE) --keep-going bench-engine bench-operator bench-job

bench-engine: harness ## The engine alone, beside Hadoop's scheduler and YuniKorn's
	$(TOOLS) go gofmt -d benches/engine/yunikorn
	$(TOOLS) go go vet -C benches/engine/yunikorn
	$(TOOLS) go cargo bench --locked --quiet -p bobbin-engine --bench engine

bench-operator: ## The operator beside kube-scheduler, Volcano and Kueue; ARGS names benchmarks
	$(TOOLS) spark,base,server,etcd,volcano,kueue cargo bench --locked --quiet --bench operator -- $(ARGS)

bench-job: ## A shuffle-heavy job on a real cluster, with Bobbin's shuffle service and with Spark's
	cargo build --locked --quiet --release
	@OPERATOR_BINARY=$${CARGO_TARGET_DIR:-$(CURDIR)/target}/release/bobbin $(CLUSTER_RUN) python e2e/bench_shuffle.py

simulation: ## The engine through a million random events, with faults; COUNT histories of 120
	PROPTEST_CASES=$(or $(COUNT),8400) cargo test --locked --quiet --release -p bobbin-engine properties::

conformance: harness ## The engine against Hadoop's scheduler; SEED, COUNT and WITHOUT are optional
	cargo test --locked --quiet -p bobbin-engine conformance::live -- --ignored --nocapture

conformance-clock: harness ## The same with preemption and reservations; SEED and COUNT are optional
	cargo test --locked --quiet -p bobbin-engine conformance::timed::live -- --ignored --nocapture

conformance-record: harness ## Rewrite the answers of Hadoop's that `make unit` checks
	cargo test --locked --quiet -p bobbin-engine -- --ignored conformance::record conformance::timed::record
	e2e/conformance/yarn fs2cs

agent: ## Compile the driver's agent, whose jar is committed
	$(TOOLS) spark src/spark/agent/build

packages:
	@e2e/env/packages test

harness:
	e2e/conformance/yarn build

down: ## Remove a cluster that KEEP=1 left up
	@e2e/env/cluster down
