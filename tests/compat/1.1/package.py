"""The names of the Python package, and their parameters."""

import inspect

import zarrh

CALLS = {
    "create_array": "store name shape dtype data zarr_format storage_options overwrite",
    "open_array": "store mode path shape dtype zarr_format storage_options",
    "open": "store mode path shape dtype zarr_format storage_options",
    "open_group": "store mode path zarr_format attributes storage_options use_consolidated",
    "create_group": "store overwrite",
    "group": "store overwrite",
    "open_consolidated": "store mode",
    "consolidate_metadata": "store path storage_options",
    "create": "shape store path",
    "full": "shape fill_value",
    "array": "data store path",
    "save_array": "store arr path",
    "save_group": "store path zarr_format storage_options",
    "from_array": "store data write_data",
    "load": "store path storage_options",
    "create_dataset": "store variables path dim chunk_rows increasing attributes if_exists zarr_format storage_options",
    "open_dataset": "store path dim mode storage_options",
    "Variable": "dtype units missing shape dims attributes layout",
    "Array.append": "self data axis if_length",
    "Array.resize": "self new_shape",
    "Group.create_array": "self name shape dtype data overwrite",
    "Group.require_array": "self name shape dtype exact",
    "Group.create_group": "self name overwrite attributes",
    "Group.require_group": "self name overwrite",
    "Group.members": "self max_depth",
    "Group.tree": "self level",
    "Dataset.append": "self columns attributes if_length",
    "Dataset.trim": "self keep_rows",
    "codecs.BloscCodec": "cname clevel shuffle typesize blocksize",
    "codecs.ZstdCodec": "level checksum",
    "codecs.GzipCodec": "level",
    "storage.LocalStore": "root",
    "storage.ZipStore": "path mode",
    "storage.RemoteStore": "url storage_options",
    "storage.FsspecStore.from_url": "url storage_options",
}
NODE = "store path name basename read_only attrs metadata update_attributes refresh "
MEMBERS = {
    "": "zeros ones empty zeros_like ones_like empty_like full_like save libraries __version__",
    "Array": NODE + "shape dtype ndim size nbytes chunks shards cdata_shape nchunks nchunks_initialized fill_value "
    "dimension_names order filters serializer compressors info info_complete oindex vindex blocks "
    "get_block_selection set_block_selection "
    + " ".join(f"{verb}_{k}_selection" for verb in ("get", "set") for k in "basic orthogonal coordinate mask".split()),
    "Group": NODE + "get keys array_keys group_keys arrays groups array_values group_values zeros empty create "
    "ones full require_groups nmembers info",
    "Dataset": NODE + "dim length keys",
    "Attributes": "asdict refresh update put",
    "codecs": "Crc32cCodec BytesCodec TransposeCodec BloscShuffle BloscCname",
    "storage.MemoryStore": "close read_only",
    "errors": "ZarrError BaseZarrError ArgumentError BoundsCheckError NodeNotFoundError ArrayNotFoundError "
    "GroupNotFoundError NodeExistsError ContainsArrayError ContainsGroupError NodeTypeError NodeTypeValidationError "
    "MetadataValidationError CorruptError UnsupportedError OutOfMemoryError StoreError AccessError LockTimeoutError "
    "OutcomeUnknownError StaleError ValueOverflowError LengthConditionError UnequalLengthsError",
}
KEYWORDS = {
    "Layout": "chunks shards filters compressors compressor serializer fill_value order attributes chunk_key_encoding "
    "dimension_separator dimension_names config",
    "storage.Settings": "read_only threads sync lock_timeout cache_bytes single_writer unchanging",
}


def find(path: str) -> object:
    found: object = zarrh
    for name in filter(None, path.split(".")):
        found = getattr(found, name)
    return found


for path, names in CALLS.items():
    kept = [name for name in inspect.signature(find(path)).parameters if name in names.split()]
    assert kept == names.split(), path
for path, names in MEMBERS.items():
    assert set(names.split()) <= set(dir(find(path))), path
for path, names in KEYWORDS.items():
    assert set(names.split()) <= set(find(path).__annotations__), path
