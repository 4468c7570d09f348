# For source builds, and for triton, which compiles its launchers on a GPU.
ARG PARENT
FROM ${PARENT}
RUN command -v g++ || (apt-get update && apt-get install --yes --no-install-recommends g++ && apt-get clean)
