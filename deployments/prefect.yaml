# Nightly runs on a Prefect process work pool. docs/nightly.md has the commands.
#
# The worker's machine needs walkfold installed, and the two paths below. Add an entry like the
# first for each experiment. The times are set here: an experiment's `[schedule] cron` is for
# `walkfold serve` alone, while its `webhook` is called here too.
name: walkfold

# The flows are imported from the installed package, so there is no code to fetch.
pull: []

deployments:
  - name: nightly
    entrypoint: walkfold.flows.backtest.nightly_flow
    parameters:
      experiment: "{{ $WALKFOLD_EXPERIMENT }}"  # absolute paths, read when you deploy
      workspace: "{{ $WALKFOLD_WORKSPACE }}"
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    # No concurrency limit: the workspace's lock serialises runs, and is freed by any crash.
    work_pool:
      name: walkfold

  - name: retry
    entrypoint: walkfold.flows.backtest.retry_flow
    parameters:
      workspace: "{{ $WALKFOLD_WORKSPACE }}"
    work_pool:
      name: walkfold
