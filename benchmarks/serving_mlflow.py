"""MLflow's side of serving.py, which runs this with the peers' Python.

Saves the bundle's ONNX model in three ways, fills a registry, and then times each call named on standard input.
"""

import itertools
import json
import sys
import time
from pathlib import Path

import mlflow
import numpy as np
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema, TensorSpec

MODEL = """
import mlflow, numpy as np, onnxruntime

class Model(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(context.artifacts["onnx"], options)

    def predict(self, context, model_input, params=None):
        return self.session.run(None, {"features": np.asarray(model_input, np.float32)})[0]

mlflow.models.set_model(Model())
"""

folder, versions = Path(sys.argv[1]), int(sys.argv[2])
features = json.loads((folder / "bundle/manifest.json").read_text())["features"]
(folder / "model.py").write_text(MODEL)
signatures = {
    "tensor": ModelSignature(Schema([TensorSpec(np.dtype("float32"), (-1, len(features)))])),
    "columns": ModelSignature(Schema([ColSpec("float", name) for name in features])),
    "unchecked": False,
}
for name, signature in signatures.items():
    mlflow.pyfunc.save_model(
        folder / name,
        python_model=str(folder / "model.py"),
        artifacts={"onnx": str(folder / "bundle/model.onnx")},
        signature=signature,
        pip_requirements=[],
    )

database = f"sqlite:///{folder}/mlflow.db"
client, turn = mlflow.MlflowClient(database, database), itertools.count()
client.create_registered_model("default")
for _ in range(versions):
    client.create_model_version("default", str(folder / "tensor"))
client.set_registered_model_alias("default", "stable", "1")
calls = {
    "resolve stable": lambda: client.get_model_version_by_alias("default", "stable"),
    "show a version": lambda: client.get_model_version("default", "7"),
    "list": lambda: client.search_model_versions("name='default'", max_results=versions),
    "tag": lambda: client.set_model_version_tag("default", "7", "note", str(next(turn))),
    "promote": lambda: client.set_registered_model_alias("default", "stable", str(2 + next(turn) % 9)),
}
print("ready", flush=True)
for line in sys.stdin:
    call, wall, cpu = calls[line.strip()], time.perf_counter(), time.process_time()
    call()
    print(time.perf_counter() - wall, time.process_time() - cpu, flush=True)
