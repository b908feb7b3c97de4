"""Fetch a gzipped file from the first mirror that has a good copy."""

import gzip
import io
import zlib
from collections.abc import Sequence
from pathlib import Path

import pooch
import requests
from tqdm import tqdm

from nanograd.data.idx import GZIP_MAGIC

TIMEOUT_SECONDS = 15


def cache_folder(name: str) -> Path:
    """Return the place for a data set in the user's cache."""
    return Path(pooch.os_cache("nanograd")) / name


def fetch(target: Path, md5: str, mirrors: Sequence[str]) -> None:
    """Make ``target`` the unpacked contents of ``<mirror><its name>.gz``, unless it is already.

    The checksum is of the unpacked bytes, which stay the same however a mirror packs them.
    pooch moves the file into place only once it matches, so nothing bad is ever cached.
    """
    failures = []
    for mirror in mirrors:
        cache = pooch.create(
            path=target.parent,
            base_url=mirror,
            registry={target.name: f"md5:{md5}"},
            urls={target.name: f"{mirror}{target.name}.gz"},
        )
        try:
            cache.fetch(target.name, downloader=_download_and_unpack)
            return
        except requests.HTTPError as error:
            reason = f"answered with status {getattr(error.response, 'status_code', 'unknown')}"
        except requests.exceptions.SSLError:
            reason = "has a certificate that could not be verified"
        except (requests.ConnectionError, requests.Timeout):
            reason = "could not be reached"
        except (requests.RequestException, EOFError, gzip.BadGzipFile, zlib.error):
            reason = "sent an incomplete or damaged file"
        except ValueError:
            reason = "sent something else (the checksum differs)"
        failures.append(f"  {mirror} {reason}")
    raise ConnectionError(
        "\n".join([f"Could not download {target.name}.gz:", *failures])
        + "\nCheck the connection and try again, or use the bundled sample, which needs none."
    )


def _download_and_unpack(url: str, output: str, cache: pooch.Pooch) -> None:
    received = io.BytesIO()
    # disable=None draws the bar on a terminal only; pooch fills in the real total.
    with tqdm(total=1, unit="B", unit_scale=True, ascii=True, leave=False, disable=None) as bar:
        pooch.HTTPDownloader(progressbar=bar, timeout=TIMEOUT_SECONDS)(url, received, cache)
    body = received.getvalue()
    # A server that labels the archive "Content-Encoding: gzip" has it unpacked on arrival.
    Path(output).write_bytes(gzip.decompress(body) if body.startswith(GZIP_MAGIC) else body)
