"""Prints a SparkApplication for `kubectl apply -f -`. Flags after `--` go to the program."""

import argparse
import json

from deploy.failure import exit_with
from deploy.flags import add_conf_flag, split_program_flags
from deploy.kubernetes.application import spark_application
from deploy.locations import ETL, GENERATOR
from deploy.profiles import load


def build_parser() -> argparse.ArgumentParser:
    """Returns the parser of the flags that come before `--`."""
    parser = argparse.ArgumentParser(prog="python -m deploy.kubernetes", description=__doc__)
    parser.add_argument("profile", choices=["cpu", "gpu", "gpu-tuned"], help="the Spark settings")
    parser.add_argument("--image", required=True, help="built from deploy/kubernetes/Dockerfile")
    parser.add_argument("--celeborn", action="store_true", help="shuffle through Celeborn")
    parser.add_argument("--eks", action="store_true", help="reach S3 by the service account's role")
    parser.add_argument("--generate", action="store_true", help="run the generator, not the ETL")
    parser.add_argument("--name", help="the name of the SparkApplication")
    add_conf_flag(parser)
    return parser


def main(argv: list[str]) -> int:
    own_flags, program_flags = split_program_flags(argv)
    options = build_parser().parse_args(own_flags)

    profiles = [options.profile, *(["celeborn"] if options.celeborn else [])]
    program, script = ("generate", GENERATOR) if options.generate else ("etl", ETL)
    name = options.name or "-".join(["churn", program, *profiles])
    settings = load(*profiles, "prometheus", *(["eks"] if options.eks else [])) | dict(options.conf)
    application = spark_application(name, options.image, script.name, program_flags, settings)
    print(json.dumps(application, indent=2))
    return 0


if __name__ == "__main__":
    exit_with(main)
