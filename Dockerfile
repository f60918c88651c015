# Targets: cpu and gpu serve, train trains. The two onnxruntimes cannot share an environment, and
# onnxruntime-gpu and TensorFlow want different CUDA versions, hence three.
ARG BASE=python:3.14.8-slim-bookworm
# The same Python, with binutils.
ARG BUILDER=python:3.14.8-bookworm

FROM ${BUILDER} AS source
ARG PIP_CERT
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_CONSTRAINT=/src/constraints.txt \
    PIP_CERT=$PIP_CERT
RUN python3 -m venv /opt/coinseg
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY segmentation segmentation
COPY service service

FROM source AS build-cpu
# Removed: onnxruntime's C library, which Python does not load; tools, tests and symbols; the weights
# for training; and codecs for scientific arrays, textures and AVIF, which Pillow reads.
RUN /opt/coinseg/bin/pip install . \
 && /opt/coinseg/bin/pip uninstall -y pip \
 && cd /opt/coinseg/lib/python3*/site-packages \
 && rm -r onnxruntime/capi/libonnxruntime.so* onnxruntime/quantization onnxruntime/tools \
      onnxruntime/transformers segmentation/pretrained/weights.keras \
 && for codec in aom avif bcn blosc cfitsio pcodec sperr sz3 ultrahdr wavpack zfp; do \
      find imagecodecs imagecodecs.libs -iname "*$codec*.so*" -delete; done \
 && find numpy joblib -type d -name tests -prune -exec rm -r {} + \
 && find . -regex '.*\.\(pyi\|pyx\|pxd\|[ach]\)' -type f -delete \
 && find . -name '*.so' -not -path '*.libs/*' -exec strip {} +

FROM source AS build-gpu
RUN /opt/coinseg/bin/pip install . \
 && /opt/coinseg/bin/pip uninstall -y onnxruntime \
 && /opt/coinseg/bin/pip install "onnxruntime-gpu[cuda,cudnn]"

FROM source AS build-train
RUN /opt/coinseg/bin/pip install ".[train]" "tensorflow[and-cuda]"

FROM ${BASE} AS runtime
ENV PATH=/opt/coinseg/bin:$PATH HOME=/tmp PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
USER 1000:1000
WORKDIR /tmp

FROM runtime AS train
COPY --from=build-train /opt/coinseg /opt/coinseg
ENTRYPOINT ["coinseg", "train"]

FROM runtime AS serving
# Inside the container only: docker-compose.yml publishes the port on loopback.
ENV COINSEG_HOST=0.0.0.0
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
  CMD ["python3", "-c", "import http.client as h, os; p = os.getenv('COINSEG_PORT', ''); c = h.HTTPConnection('127.0.0.1', p if p.isdigit() else 8000); c.request('GET', '/health/ready'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["coinseg"]
CMD ["serve"]

FROM serving AS gpu
ENV COINSEG_DEVICE=cuda
COPY --from=build-gpu /opt/coinseg /opt/coinseg

FROM serving AS cpu
ENV COINSEG_DEVICE=cpu
COPY --from=build-cpu /opt/coinseg /opt/coinseg
