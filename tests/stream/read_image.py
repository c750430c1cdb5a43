"""read_image.py PATH: prints an image as ome-zarr-py reads it. It runs in that package's own environment.

If NGFF names a checkout of the specification, the image must also pass the strict JSON schema of its version."""

import json
import os
import sys
from pathlib import Path

import jsonschema
import referencing
import zarr
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader


def validate(attributes: dict, folder: Path) -> None:
    schemas = {path.stem: json.loads(path.read_text()) for path in folder.glob("*.schema")}
    draft = referencing.jsonschema.DRAFT202012
    registry = referencing.Registry().with_resources((s["$id"], draft.create_resource(s)) for s in schemas.values())
    validator = jsonschema.Draft202012Validator(schemas["strict_image"], registry=registry)
    validator.validate(attributes)
    assert not validator.is_valid({})


location = parse_url(sys.argv[1])
image = next(Reader(location)())
if os.environ.get("NGFF"):
    validate(dict(zarr.open_group(sys.argv[1], mode="r").attrs), Path(os.environ["NGFF"], location.version, "schemas"))
found = {
    "version": location.version,
    "levels": [level.compute().tolist() for level in image.data],
    "axes": image.metadata["axes"],
    "transforms": image.metadata["coordinateTransformations"],
}
json.dump(found, sys.stdout)
