"""Run the examples of the released user docs that today's docs no longer contain, against today's code.

tests/test_docs.py runs today's examples. This script needs the git history, which a shallow clone or an sdist lacks.
An example may use the names and files of those before it, so its page is run from the start. A released example must
still run; its printed wording may change.

    python benchmarks/released_examples.py [--list] [page ...]
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RELEASED_COMMIT = "5d81ddc"
BLOCK_PATTERN = re.compile(r"^```(python|sh)\n(.*?)^```\n(\n```text\n)?", re.DOTALL | re.MULTILINE)
VERDICT_EXIT_CODES = (0, 1, 3)
"""The claims hold, one fails, or one is inconclusive. Any other exit code means that the call was rejected."""


def run_git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, encoding="utf-8")


def find_examples(text):
    """Return the language and code of each Python block, and of each command whose output is shown."""
    blocks = BLOCK_PATTERN.findall(text)
    return [(language, code) for language, code, output in blocks if language == "python" or output]


def read_released_examples():
    files = run_git("ls-tree", "-r", "--name-only", RELEASED_COMMIT, "README.md", "docs").splitlines()
    pages = [file for file in files if file.endswith(".md") and file != "docs/architecture.md"]
    return {page: find_examples(run_git("show", f"{RELEASED_COMMIT}:{page}")) for page in pages}


def read_current_examples():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    return {example for page in pages for example in find_examples(page.read_text(encoding="utf-8"))}


def run_command(code):
    program, *arguments = shlex.split(code.replace("\\\n", ""))
    command = [sys.executable, "-X", "utf8", "-m", program.replace("-", "_"), *arguments]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if process.returncode not in VERDICT_EXIT_CODES or process.stderr.count("Traceback (most recent call last)"):
        raise RuntimeError(f"Exit code {process.returncode} from {code}{process.stdout}{process.stderr}")


def run_examples(examples):
    namespace = {"__name__": "__main__"}
    for language, code in examples:
        if language == "sh":
            run_command(code)
        elif header := re.match(r"# (\S+\.py)\n", code):
            file = Path(header[1])
            file.parent.mkdir(exist_ok=True)
            file.write_text(code, encoding="utf-8")
        else:
            exec(code, namespace)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--list", action="store_true", help="Print the examples without running them.")
    parser.add_argument("pages", nargs="*", help="Released pages, such as docs/ci.md (default: all).")
    options = parser.parse_args()
    current_examples = read_current_examples()
    released_examples = read_released_examples()
    for page in options.pages or released_examples:
        examples = released_examples[page]
        indices = [index for index, example in enumerate(examples) if example not in current_examples]
        print(f"{page}: {len(indices)} of {len(examples)} examples are not in today's docs", flush=True)
        if options.list:
            print(*(examples[index][1] for index in indices), sep="\n", end="")
        elif indices:
            with tempfile.TemporaryDirectory() as directory, chdir(directory):
                run_examples(examples[: indices[-1] + 1])


if __name__ == "__main__":
    main()
