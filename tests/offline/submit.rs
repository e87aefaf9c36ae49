//! `bobbin submit --dry-run`: spark-submit's command line, and what YARN's settings become.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::{Folder, Run, assert_has, queue};

pub const JAR: &str = "local:///job.jar";

impl Folder {
    /// With no cluster, no credentials, and only these variables.
    pub fn alone(&self, program: &Path, words: &[&str], variables: &[(&str, &str)]) -> Run {
        let mut command = Command::new(program);
        command.args(words).current_dir(self.0.path()).env_clear();
        command
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.0.path());
        let output = command.envs(variables.iter().copied()).output().unwrap();
        Run {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub fn bobbin(&self, words: &[&str], variables: &[(&str, &str)]) -> Run {
        self.alone(Path::new(env!("CARGO_BIN_EXE_bobbin")), words, variables)
    }

    pub fn dry_with(&self, line: &str, variables: &[(&str, &str)]) -> Run {
        let line = format!("submit --dry-run -o json {line}");
        self.bobbin(&line.split_whitespace().collect::<Vec<_>>(), variables)
    }

    pub fn dry(&self, line: &str) -> Run {
        self.dry_with(line, &[])
    }
}

impl Run {
    /// The SparkApplication that a dry run printed.
    #[track_caller]
    pub fn application(&self) -> Value {
        let printed = self.json(0);
        printed.pointer("/items/0").unwrap_or(&printed).clone()
    }

    #[track_caller]
    pub fn spec(&self) -> Value {
        self.application()["spec"].take()
    }
}

pub fn empty() -> Folder {
    Folder::with::<&str>(&[])
}

#[test]
fn a_line_written_for_yarn_becomes_a_spark_application() {
    let run = empty().dry(&format!(
        "--master yarn --deploy-mode cluster --queue tab --num-executors 3 --driver-memory 512m
         --executor-memory 4G --executor-cores 2 --driver-cores=1 --proxy-user ana
         --packages a:b:1,c:d:2 --driver-java-options -Dx=y --pending-timeout 10m -n etl
         --conf spark.yarn.am.nodeLabelExpression=steady --conf spark.yarn.priority=-2
         --conf spark.yarn.executor.nodeLabelExpression=GPU_Nodes -c spark.yarn.maxAppAttempts=3
         --conf spark.yarn.executor.memoryOverhead=768 --conf spark.yarn.appMasterEnv.MODE=a=b
         --conf spark.yarn.executor.resource.yarn.io/gpu.amount=2 --conf spark.yarn.tags=daily,sales
         --conf spark.yarn.max.executor.failures=7 --conf spark.yarn.historyServer.address=h:18080
         --class com.acme.DailyReport {JAR} 2026-01-01"
    ));
    let application = run.application();
    let mut spec = application["spec"].clone();
    let driver_env = "spark.kubernetes.driverEnv";
    let conf = spec["sparkConf"].as_object_mut().unwrap();
    assert!(
        conf.remove(&format!("{driver_env}.HADOOP_USER_NAME"))
            .is_some()
    );
    let expected = json!({
        "type": "Scala", "mainClass": "com.acme.DailyReport", "mainApplicationFile": JAR,
        "arguments": ["2026-01-01"], "queue": "tab", "user": "ana", "proxyUser": "ana", "priority": -2,
        "driver": {"memory": "512m", "cores": 1, "partition": "steady"},
        "executor": {
            "instances": 3, "memory": "4G", "cores": 2, "memoryOverhead": "768",
            "partition": "gpu-nodes", "gpu": {"name": "nvidia.com/gpu", "quantity": 2},
        },
        "deps": {"packages": ["a:b:1", "c:d:2"]},
        "restartPolicy": {"type": "OnFailure", "onFailureRetries": 2},
        "pendingTimeoutSeconds": 600, "timeToLiveSeconds": 259_200,
        "sparkConf": {
            "spark.app.name": "com.acme.DailyReport", "spark.driver.extraJavaOptions": "-Dx=y",
            format!("{driver_env}.MODE"): "a=b", "spark.executor.maxNumFailures": "7",
            "spark.yarn.historyServer.address": "h:18080", "spark.bobbin.exitAfterMain": "0s",
        },
    });
    assert_eq!(spec, expected);
    let metadata = json!({"namespace": "etl", "annotations": {"bobbin.dev/tags": "daily,sales"}});
    assert_has(&application["metadata"], &metadata);
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}

#[test]
fn a_name_is_made_valid_and_new_each_time() {
    let long = "x".repeat(300);
    for (option, stem) in [
        ("--class=com.acme.DailyReport", "dailyreport"),
        ("--name=Sales_(EU)", "sales-eu"),
        ("--name=日报", "spark"),
        ("--name=2026", "spark-2026"),
        (&format!("--name={long}"), &long[..38]),
        ("", "job-jar"),
    ] {
        let name =
            || empty().dry(&format!("{option} {JAR}")).application()["metadata"]["name"].take();
        let first = name();
        assert_eq!(first.as_str().unwrap().rsplit_once('-').unwrap().0, stem);
        assert_ne!(first, name());
    }
}

#[test]
fn an_option_beats_conf_which_beats_the_file_which_beats_the_environment() {
    let folder = Folder::with(&[
        (
            "conf/spark-defaults.conf",
            "spark.executor.memory 2g\nspark.only.default x",
        ),
        (
            "job.conf",
            "spark.executor.memory 1g\nspark.executor.memory 3g",
        ),
    ]);
    let variables = [("SPARK_HOME", "."), ("SPARK_EXECUTOR_MEMORY", "1g")];
    for (line, memory, defaults) in [
        ("", "2g", true),
        ("--properties-file job.conf", "3g", false),
        (
            "--properties-file job.conf --load-spark-defaults",
            "3g",
            true,
        ),
        (
            "-c spark.executor.memory=9g -c spark.executor.memory=4g --properties-file=job.conf",
            "4g",
            false,
        ),
        (
            "--executor-memory 9g --executor-memory=5g --conf spark.executor.memory=4g",
            "5g",
            true,
        ),
    ] {
        let spec = folder.dry_with(&format!("{line} {JAR}"), &variables).spec();
        assert_eq!(spec["executor"]["memory"], memory, "{line}");
        assert_eq!(
            spec["sparkConf"]["spark.only.default"] == "x",
            defaults,
            "{line}"
        );
    }
    let elsewhere = [variables[0], variables[1], ("SPARK_CONF_DIR", "none")];
    assert_eq!(
        folder.dry_with(JAR, &elsewhere).spec()["executor"]["memory"],
        "1g"
    );
}

#[test]
fn a_properties_file_reads_the_same_however_it_was_saved() {
    let clean = "spark.yarn.queue=etl\nspark.note=naïve a b\n";
    let untidy = "\u{feff}spark.yarn.queue\tetl  \r\n\r\n# why\r\n! how\r\n  spark.note : na\\u00efve \\\r\n   a b";
    let utf16: Vec<u8> = untidy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let run =
        |bytes: &[u8]| Folder::with(&[("p", bytes)]).dry(&format!("--properties-file p {JAR}"));
    let expected = run(clean.as_bytes()).spec();
    assert_has(
        &expected,
        &json!({"queue": "etl", "sparkConf": {"spark.note": "naïve a b"}}),
    );
    assert_eq!(run(untidy.as_bytes()).spec(), expected);
    assert_eq!(run(&utf16).spec(), expected);
    assert_eq!(
        run(&[b"# caf\xe9\n", clean.as_bytes()].concat()).spec(),
        expected
    );
    run(&vec![b'#'; 2 << 20]).says(1, &["larger than 1 MiB"]);
}

#[test]
fn what_follows_the_main_file_is_the_jobs_and_is_kept_from_the_kubelet() {
    let words = [
        "--help",
        "--",
        "",
        "--conf",
        "a=b",
        "two words\n\"é\"",
        "$(HOME) $$ $x $",
    ];
    let line = [
        &["submit", "--dry-run", "-o", "json", "--name", "--help", JAR],
        &words[..],
    ];
    let spec = empty().bobbin(&line.concat(), &[]).spec();
    let mut expected = words;
    expected[6] = "$$(HOME) $$$$ $$x $$";
    assert_eq!(spec["arguments"], json!(expected));
    assert_eq!(spec["sparkConf"], json!({"spark.app.name": "--help"}));
}

#[test]
fn yarns_overhead_holds_for_python_unless_someone_chose_another() {
    let defaults = "capacity: 100%, sparkDefaults: {spark.executor.memoryOverheadFactor: '0.3'}";
    let folder = Folder::with(&[
        ("q.yaml", queue("root.a", defaults)),
        ("none.yaml", queue("root.a", "capacity: 100%")),
    ]);
    let requests = |line: &str, queues: &str| {
        let sizes = "--queue a --driver-memory 10g --executor-memory 10g";
        let job = folder.dry(&format!("--queues {queues} {sizes} {line} local:///job.py"));
        std::fs::write(
            folder.0.path().join("job.json"),
            job.application().to_string(),
        )
        .unwrap();
        let plan = folder
            .run(&format!("plan -f job.json --queues {queues} -o json"))
            .json(0);
        ["driver", "executor"].map(|role| plan[role]["requestMiB"].as_i64().unwrap() - 10240)
    };
    assert_eq!(requests("--master k8s://here", "none.yaml"), [4096, 4096]);
    assert_eq!(requests("--master yarn", "none.yaml"), [1024, 1024]);
    assert_eq!(requests("--master yarn", "q.yaml"), [1024, 3072]);
    let own = "--master yarn -c spark.yarn.driver.memoryOverhead=500";
    assert_eq!(requests(own, "none.yaml"), [500, 1024]);
}

#[test]
fn the_user_is_who_hadoop_would_say() {
    let id = |flag| {
        let output = Command::new("id").arg(flag).output().unwrap().stdout;
        String::from_utf8(output).unwrap().trim().to_owned()
    };
    let folder = Folder::with(&[("k", "keys")]);
    let user = |line: &str, variables: &[(&str, &str)]| {
        folder.dry_with(&format!("{line} {JAR}"), variables).spec()["user"].take()
    };
    let named = [("HADOOP_USER_NAME", "tab")];
    assert_eq!(user("", &[]), Value::Null);
    assert_eq!(user("--master yarn", &[]), id("-un"));
    assert_eq!(user("--master yarn", &named), "tab");
    assert_eq!(user("--proxy-user ana", &named), "ana");
    assert_eq!(user("--principal etl/host@CORP --keytab k", &named), "etl");
    assert_eq!(
        user("--proxy-user ana -c spark.bobbin.user=bo", &named),
        "bo"
    );
    let groups = |line: &str| {
        folder
            .dry(&format!("--master yarn {line} {JAR}"))
            .application()["metadata"]["annotations"]["bobbin.dev/groups"]
            .take()
    };
    assert!(groups("").as_str().unwrap().starts_with(&id("-gn")));
    assert_eq!(groups("-c spark.bobbin.groups=etl,ops"), "etl,ops");
    assert_eq!(groups("--proxy-user no-such-login"), Value::Null);
}

#[test]
fn what_has_no_effect_is_said_and_left_out() {
    let run = empty().dry_with(
        &format!(
            "--master yarn --supervise --total-executor-cores 8 -c spark.yarn.am.memory=1g
             -c spark.yarn.jars=hdfs:///j/* -c spark.yarn.made.up=1 -c mapreduce.job.name=x
             -c spark.local.dir=/data -c spark.yarn.maxAppAttempts=2 -c spark.executorEnv.P=$PATH:$(x)
             -c spark.yarn.submit.waitAppCompletion=false {JAR}"
        ),
        &[("HADOOP_CONF_DIR", "absent"), ("HADOOP_USER_NAME", "tab")],
    );
    for place in [
        "--supervise",
        "--total-executor-cores",
        "spark.yarn.am.memory",
        "spark.yarn.jars",
        "spark.yarn.made.up",
        "mapreduce.job.name",
        "spark.local.dir",
        "spark.yarn.maxAppAttempts",
        "spark.yarn.submit.waitAppCompletion",
    ] {
        run.says(0, &[&format!("{place} has no effect: ")]);
    }
    run.says(
        0,
        &[
            "$HADOOP_CONF_DIR is no folder",
            "no shell expands",
            "the driver runs in the cluster",
        ],
    );
    let kept = json!({
        "spark.app.name": "job.jar", "spark.executorEnv.P": "$$PATH:$$(x)",
        "spark.kubernetes.driverEnv.HADOOP_USER_NAME": "tab",
    });
    assert_has(&run.spec(), &json!({"restartPolicy": null}));
    assert_eq!(run.spec()["sparkConf"], kept);
}

#[test]
fn a_queue_has_its_say_in_what_only_this_command_reads() {
    let spec = "capacity: 100%, sparkDefaults: {spark.yarn.maxAppAttempts: '2', spark.bobbin.timeToLive: never},
                sparkOverrides: {spark.bobbin.pendingTimeout: 1h}";
    let folder = Folder::with(&[("q.yaml", queue("root.a", spec))]);
    let run = folder.dry(&format!(
        "--queues q.yaml --queue a --deploy-mode cluster --pending-timeout 90 {JAR}"
    ));
    let expected = json!({"restartPolicy": {"onFailureRetries": 1}, "timeToLiveSeconds": null, "pendingTimeoutSeconds": 3600});
    assert_has(&run.spec(), &expected);
    run.says(
        0,
        &[
            "--pending-timeout is replaced by",
            "sparkOverrides of Queue root.a",
        ],
    );
}

#[test]
fn a_wrong_line_is_refused_with_its_cause() {
    for (line, cause) in [
        ("", "no jar, Python or R file"),
        ("--queue", "--queue needs a value"),
        ("--queue= JAR", "no option \"--queue=\""),
        ("--num-executor 3 JAR", "no option \"--num-executor\""),
        ("-c=a JAR", "no option \"-c=a\""),
        ("--conf spark.x JAR", "has no '='"),
        (
            "--deploy-mode Cluster JAR",
            "--deploy-mode is \"Cluster\", but must be client or cluster",
        ),
        ("--master local[2] JAR", "must be yarn or k8s://URL"),
        ("--remote sc://host JAR", "Spark Connect"),
        (
            "--executor-memory 1.5g JAR",
            "--executor-memory is \"1.5g\", but must be a whole number with",
        ),
        ("--driver-memory g JAR", "--driver-memory is \"g\""),
        (
            "-c spark.executor.cores=0 JAR",
            "--conf spark.executor.cores is \"0\"",
        ),
        (
            "--num-executors 0 -c spark.dynamicAllocation.enabled=false JAR",
            "1 or more",
        ),
        ("--pending-timeout soon JAR", "such as 90s"),
        (
            "-c spark.bobbin.dryrun=true JAR",
            "not a setting that Bobbin knows",
        ),
        (
            "-c spark.bobbin.shuffle=on JAR",
            "Auto, Service or Tracking",
        ),
        ("--principal a --keytab k --proxy-user b JAR", "only one of"),
        ("--principal a JAR", "both --principal and --keytab"),
        ("--kill a --status b", "only one --kill or --status"),
        ("--properties-file none JAR", "can't read none"),
        ("pyspark-shell", "bobbin conf"),
        (
            "--class org.apache.spark.sql.hive.thriftserver.HiveThriftServer2 spark-internal",
            "bobbin conf",
        ),
    ] {
        let run = empty().dry(&line.replace("JAR", JAR));
        run.says(1, &[cause]);
        assert_eq!(run.stdout, "", "{line}");
    }
    empty()
        .bobbin(&["submit", JAR], &[])
        .says(1, &["can't find a cluster"]);
}

#[test]
fn verbose_shows_where_each_setting_came_from_but_no_secret() {
    let run = empty().dry(&format!(
        "-v --queue etl -c spark.hadoop.fs.s3a.secret.key=hush {JAR}"
    ));
    run.says(
        0,
        &[
            "spark.yarn.queue=etl, from --queue",
            "secret.key=(redacted)",
        ],
    );
    assert!(!run.stderr.contains("hush"));
}

#[test]
fn the_binarys_name_says_what_it_is() {
    let folder = empty();
    let named = |name: &str, words: &[&str]| {
        let link = folder.0.path().join(name);
        let _ = std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_bobbin"), &link);
        folder.alone(&link, words, &[])
    };
    let line = [
        "--conf",
        "spark.bobbin.dryRun=true",
        "--conf",
        "spark.kubernetes.namespace=etl",
        JAR,
    ];
    named("spark-submit", &line).says(0, &["kind: SparkApplication", "namespace: etl"]);
    named("spark-submit", &["--version", "--nonsense"]).says(0, &[env!("CARGO_PKG_VERSION")]);
    named("kubectl-bobbin", &["conf", "--help"]).says(0, &["Usage: kubectl bobbin conf"]);
    named("kubectl-bobbin", &["submit", "--help"]).says(0, &["--num-executors"]);
    named("linked", &["shuffle", "--help"]).says(0, &["Usage: bobbin shuffle", "--root"]);
}

#[test]
fn the_shuffle_service_says_which_program_is_missing() {
    let elsewhere = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = elsewhere.path().join("bobbin");
    std::fs::hard_link(env!("CARGO_BIN_EXE_bobbin"), &program).unwrap();
    let run = empty().alone(&program, &["shuffle", "--root=."], &[]);
    run.says(1, &["bobbin-shuffle; install it beside bobbin"]);
}

#[test]
fn a_line_with_a_queue_and_no_master_was_written_for_yarn() {
    let spec = empty().dry("--queue etl local:///a.py").spec();
    assert_eq!(spec["memoryOverheadFactor"], "0.1");
    assert!(spec["user"].is_string(), "{spec}");
}

#[test]
fn a_dry_run_fails_for_a_job_that_its_queue_would_refuse() {
    let folder = Folder::with(&[("q.yaml", queue("root.a", "capacity: 100%"))]);
    let run = folder.dry(&format!("--queues q.yaml --queue nope {JAR}"));
    run.says(1, &["would be refused (UnknownQueue)"]);
}

#[test]
fn a_properties_file_may_have_any_comment_and_its_credentials_are_not_printed() {
    let text = "# C:\\users\\ana\nspark.hadoop.fs.s3a.secret.key x\nspark.last=y\\";
    let run = Folder::with(&[("a.conf", text)]).dry(&format!("--properties-file a.conf {JAR}"));
    assert_eq!(run.spec()["sparkConf"]["spark.last"], "y");
    let name = &run.application()["metadata"]["name"];
    let secret = format!("{}-credentials", name.as_str().unwrap());
    assert_eq!(
        run.spec()["sparkConf"]["spark.hadoop.fs.s3a.secret.key"],
        format!("${{secret:{secret}/value-0}}")
    );
    run.says(0, &[&secret, "is not printed"]);
}
