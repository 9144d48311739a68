"""Registers one model's file in MLflow and points an alias at it. speed.py runs this in the peers' environment."""

import json
import sys
import time
from pathlib import Path

import mlflow

model = Path(sys.argv[1])
database = f"sqlite:///{model.parent}/mlflow.db"
client = mlflow.MlflowClient(database, database)
experiment = client.create_experiment("default weeks", str(model.parent / "artifacts"))
client.create_registered_model("default")

start = time.process_time()
run = client.create_run(experiment).info
client.log_artifact(run.run_id, str(model))
version = client.create_model_version("default", run.artifact_uri, run.run_id)
client.set_registered_model_alias("default", "stable", version.version)
client.set_terminated(run.run_id)
print(json.dumps({"seconds": time.process_time() - start}))
