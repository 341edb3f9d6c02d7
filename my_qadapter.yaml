# Slurm jobs for the CPU partition. Each is a pilot, which runs job after job,
# unless `qlaunch -r` has reserved one FireWork for it by adding --fw_id.
_fw_name: CommonAdapter
_fw_q_type: SLURM
job_name: kilnflow-cpu
queue: cpu
account: null
walltime: 02:00:00
nodes: 1
ntasks: 1
cpus_per_task: 2
pre_rocket: |
  export FW_CONFIG_FILE=../../FW_config.yaml
  export KILNFLOW_DEVICE=cpu
  work() {
    if [ "$2" != --fw_id ]; then
      set -- rapidfire --max_loops 3
    fi
    rlaunch -l ../../my_launchpad.yaml -w ../../my_fworker.yaml "$@"
  }
rocket_launch: work singleshot
