# Takes the CPU jobs. It uses the kilnflow.yaml above its launch folder, unless env has kilnflow_settings.
name: kilnflow-cpu
category: cpu
query: '{}'
env: {}
