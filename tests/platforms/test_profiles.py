import pytest

from churn_etl.launch.launcher import java_options
from deploy import profiles
from deploy.failure import DeployError


def test_both_separators_are_read_and_comments_are_not():
    text = "# a.b c\n\na.b   -Dx=1 -Dy=2\n  c.*.d=e\n"

    assert profiles.parse(text) == {"a.b": "-Dx=1 -Dy=2", "c.*.d": "e"}


def test_tuned_profile_builds_on_the_gpu_one():
    gpu, tuned = profiles.load("gpu"), profiles.load("gpu-tuned")

    assert gpu.keys() < tuned.keys()
    assert tuned["spark.executor.memory"] != gpu["spark.executor.memory"]


def test_celeborn_takes_the_place_of_the_rapids_shuffle_manager():
    assert "celeborn" in profiles.load("gpu-tuned", "celeborn")["spark.shuffle.manager"]


def test_printed_profiles_name_the_shuffle_manager_of_the_given_spark(capsys):
    profiles.main(["gpu-tuned", "event-log", "--spark", "3.3.4"])

    manager = {"spark.shuffle.manager": "com.nvidia.spark.rapids.spark334.RapidsShuffleManager"}
    printed = profiles.parse(capsys.readouterr().out)
    assert printed == profiles.load("gpu-tuned", "event-log") | manager


def test_one_machine_keeps_the_plugin_but_asks_for_no_gpu_resource():
    settings = profiles.for_one_machine(profiles.load("gpu"))

    assert "spark.plugins" in settings
    assert [key for key in settings if ".resource." in key] == []


def test_unknown_profile_lists_the_known():
    with pytest.raises(DeployError, match=r"no profile 'tpu'.*gpu-tuned"):
        profiles.load("tpu")


def test_local_profile_has_the_console_commands_java_options():
    options = profiles.load("local")["spark.driver.defaultJavaOptions"].split()
    assert {*options} == {option for option in java_options("", 0) if option.startswith("-XX")}
