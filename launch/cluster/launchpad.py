"""The campaign's LaunchPad."""

import yaml
from fireworks import LaunchPad
from pymongo import timeout
from pymongo.errors import ConnectionFailure, OperationFailure, PyMongoError

from ...core.errors import KilnflowError
from ...core.settings import settings_path

LAUNCHPAD_FILE = "my_launchpad.yaml"
BATCH_KEYS = "metadata.batch_keys"  # of a workflow; unique, so that nothing is submitted twice


def open_launchpad() -> LaunchPad:
    """The one in the file beside the settings, which is the one that the workers use."""
    path = settings_path().with_name(LAUNCHPAD_FILE)
    if not path.is_file():
        raise KilnflowError(f"There is no {path}. Run `kilnflow init` in this folder first.")
    try:
        launchpad = LaunchPad.from_dict(yaml.safe_load(path.read_bytes()) | {"strm_lvl": "ERROR"})
        with timeout(5):
            launchpad.db.list_collection_names()
    except (ConnectionFailure, OperationFailure) as error:
        raise KilnflowError(f"Cannot use the LaunchPad in {path}: {str(error).split(',')[0]}.") from None
    except (PyMongoError, yaml.YAMLError, KeyError, TypeError, ValueError):  # these may quote the password
        raise KilnflowError(f"{path} is not a valid LaunchPad file. `kilnflow init --force` writes it anew.") from None
    return launchpad


def prepare_launchpad(launchpad: LaunchPad) -> None:
    """Make a new database ready for use, and leave one in use as it is. (`lpad reset` would empty it.)"""
    first_ids = {"next_fw_id": 1, "next_launch_id": 1}
    launchpad.fw_id_assigner.update_one({}, {"$setOnInsert": first_ids}, upsert=True)
    launchpad.tuneup()
    launchpad.workflows.create_index(BATCH_KEYS, unique=True, sparse=True)
