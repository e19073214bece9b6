"""Runs a job's steps as GitHub's runner does, and prints what came of them as JSON.

    runner.py ACTION_FOLDER JOB_FOLDER < STEPS.yml

A step with "uses" is the action in ACTION_FOLDER, as its action.yml describes it.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import yaml

ACTION, JOB = map(Path, sys.argv[1:])
FILES = ("ENV", "PATH", "OUTPUT", "STATE", "STEP_SUMMARY")
COMMAND = re.compile(r"^\s*::([\w-]+)(?: (.*?))?::(.*)|##\[([\w-]+)(?: (.*?))?\](.*)")

environment = dict(
    os.environ,
    CI="true",
    RUNNER_OS="Linux",
    RUNNER_TEMP=str(JOB / "temp"),
    GITHUB_WORKSPACE=str(JOB / "work"),
    GITHUB_REPOSITORY="acme/app",
    GITHUB_JOB="test",
    GITHUB_RUN_ID="77",
)


def expand(text, context):
    return re.sub(r"\$\{\{ *(\S+) *\}\}", lambda found: context.get(found[1], ""), str(text))


def pairs(text):
    lines = iter(text.splitlines())
    for line in lines:
        if "<<" in line.split("=")[0]:
            name, end = line.split("<<", 1)
            yield name, "\n".join(iter(lines.__next__, end))
        elif line:
            yield line.split("=", 1)


def obeyed_commands(log):
    commands, token = [], None
    for found in filter(None, map(COMMAND.search, log.splitlines())):
        name, _, data = found.groups()[:3] if found[1] else found.groups()[3:]
        if token:
            token = None if name == token else token
        elif name == "stop-commands":
            token = data
        else:
            commands.append(f"{name}: {data}\n")
    assert not token, "commands were never resumed"
    return "".join(commands)


def run_script(step, context, more):
    script = JOB / "temp" / str(uuid.uuid4())
    script.write_text(expand(step["run"], context))
    files = {name: Path(f"{script}.{name}") for name in FILES}
    for file in files.values():
        file.touch()
    variables = {name: expand(value, context) for name, value in step.get("env", {}).items()}
    variables = environment | variables | more | {f"GITHUB_{name}": str(file) for name, file in files.items()}
    shell = {"bash": "bash --noprofile --norc -e -o pipefail {0}"}.get(step["shell"], step["shell"])
    words = shlex.split(shell.format(script))
    words[0] = shutil.which(words[0], path=variables["PATH"])
    folder = JOB / "work" / step.get("working-directory", "")
    with subprocess.Popen(
        words, env=variables, cwd=folder, text=True, stdin=subprocess.DEVNULL, stdout=-1, stderr=subprocess.STDOUT
    ) as process:
        log = ""
        for line in process.stdout:
            log += line
            if line.strip() == step.get("cancel-at"):
                process.send_signal(2)
    environment.update(pairs(files["ENV"].read_text()))
    for line in files["PATH"].read_text().splitlines():
        environment["PATH"] = f"{line}:{environment['PATH']}"
    return {
        "code": process.returncode,
        "log": log,
        "commands": obeyed_commands(log),
        "outputs": dict(pairs(files["OUTPUT"].read_text())),
        "summary": files["STEP_SUMMARY"].read_text(),
    }


def run_action(step):
    action = yaml.safe_load((ACTION / "action.yml").read_text())
    assert action["runs"]["using"] == "composite"
    inputs = {name: about["default"] for name, about in action["inputs"].items()}
    assert step.get("with", {}).keys() <= inputs.keys()
    context = {f"inputs.{name}": str(value) for name, value in (inputs | step.get("with", {})).items()}
    (inner,) = action["runs"]["steps"]
    result = run_script(inner, context, {"GITHUB_ACTION_PATH": str(ACTION)})
    context = {f"steps.{inner['id']}.outputs.{name}": value for name, value in result["outputs"].items()}
    return result | {"outputs": {name: expand(about["value"], context) for name, about in action["outputs"].items()}}


for name in ("temp", "work"):
    (JOB / name).mkdir(exist_ok=True)
for step in yaml.safe_load(sys.stdin):
    print(json.dumps(run_action(step) if "uses" in step else run_script({"shell": "weir-shell {0}"} | step, {}, {})))
