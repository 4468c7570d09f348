"""The image that holds Wine. It is made with debootstrap, so no registry is needed."""

from torchfarm.farm.environments.docker.base_image import make_debian_image
from torchfarm.farm.environments.docker.engine import Engine

IMAGE = "torchfarm-wine:trixie"
"""The image's name. Its Debian 13 has Wine 10; Debian 12's Wine 8 cannot load pydantic-core."""

# Most of what Wine's packages depend on is for sound and video, and is left out. Without fontconfig it cannot start.
_ADD_WINE = """
export DEBIAN_FRONTEND=noninteractive LC_ALL=C
apt-get update -qq
apt-get install -qq --no-install-recommends libfontconfig1 libgnutls30t64 libunwind8 libz-mingw-w64
cd /var/cache/apt/archives
apt-get download -qq -o APT::Sandbox::User=root libwine wine wine64
dpkg --force-depends --install libwine_*.deb wine_*.deb wine64_*.deb 2>/dev/null
"""


def ensure_image(engine: Engine) -> None:
    with engine.home.locked("wine-image"):
        if not engine.image_id(IMAGE):
            make_debian_image(engine, IMAGE, script=_ADD_WINE)
