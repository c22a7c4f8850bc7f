# From the root of the checkout:
#
#   ray job submit --runtime-env cluster/runtime-env.yaml -- \
#       python -m leadsum run STUDY --data DATA --out OUT
#
# The checkout travels with the job, study files and plug-ins included, less what git ignores.
# The job runs in a temporary copy of it, so OUT must be an s3:// prefix or an absolute path.
# Libraries and credentials come from the nodes. Put no secret here: the dashboard shows this file.
working_dir: .
excludes: [/.git, /.venv, /.services, /runs, /docs, /tests]
env_vars:
  PYTHONUNBUFFERED: "1"
  # `ray job stop` would otherwise kill the driver 3 s after asking it to stop.
  RAY_JOB_STOP_WAIT_TIME_S: "30"
