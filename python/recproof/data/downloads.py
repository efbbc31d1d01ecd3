"""The public data sets that `load` knows by name. Nothing else in the package uses the network."""

import os
from pathlib import Path

from recproof.errors import InputError

# MovieLens, by GroupLens (Harper and Konstan 2015), under its own terms of use.
DATASETS = {
    "ml-100k": ("https://files.grouplens.org/datasets/movielens/ml-100k.zip", "md5:0e33842e24a9c977be4e0107933c0723"),
    "ml-1m": ("https://files.grouplens.org/datasets/movielens/ml-1m.zip", "md5:c4d9eecfca2ab87c1945afe126590906"),
}


def download(name: str) -> Path:
    """The archive of a data set, checked against its digest and fetched only if the cache lacks it."""
    import pooch

    address, digest = DATASETS[name]
    cache = os.environ.get("RECPROOF_CACHE") or pooch.os_cache("recproof")
    try:
        return Path(pooch.retrieve(address, digest, fname=f"{name}.zip", path=cache))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else f"it failed ({type(error).__name__})"
        raise InputError(
            f"{name}: tried to download {address}, but {cause}; fetch it yourself and give its path"
        ) from error
