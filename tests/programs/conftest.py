collect_ignore = ["pytorch"]  # whole programs, which test_programs.py runs
