# One layer of a cell's image: a Python, or a group of packages that uv has unpacked outside the engine.
# No installer runs here, so no index address or credential can end up in an image.
ARG PARENT
FROM ${PARENT}
COPY files/ /opt/python/
