"""A project that uses Hypothesis itself gets the same search as any other."""

import subprocess
import sys

import theory_checks as tc

CALL = """tc.audit(lambda x: x.mean() + (20 < len(x) < 45), model=tc.iid("norm"), target="mean", n=(2, 50),
    claims=["unbiased"], workers=0)["unbiased"].probes""".replace("\n", "")


def test_the_hosts_profile_and_tests_change_nothing(project):
    project.write(
        "host.py",
        f"""
        import hypothesis as h, theory_checks as tc
        h.settings.register_profile("default", max_examples=1, phases=[h.Phase.generate], verbosity=h.Verbosity.verbose)
        h.settings.load_profile("default")

        @h.settings(verbosity=h.Verbosity.quiet, deadline=None, database=None)
        @h.given(h.strategies.none())
        def test(_):
            print({CALL})

        test()
        """,
    )
    done = subprocess.run([sys.executable, "host.py"], capture_output=True, text=True, timeout=300)
    assert (done.stdout, done.stderr) == (f"{eval(CALL, {'tc': tc})}\n", "")
