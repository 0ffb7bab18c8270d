from theory_checks.cli import main

main(prog_name="theory-checks")
