FROM python:3.11-slim-bookworm AS build

# "cpu" leaves out several GB of CUDA libraries. "gpu" keeps them.
ARG DEVICE=cpu
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/plurisk/bin:$PATH
WORKDIR /src
COPY constraints.txt ./
RUN python -m venv /opt/plurisk \
    && if [ "$DEVICE" = cpu ]; then \
        pip install -c constraints.txt --no-deps --index-url https://download.pytorch.org/whl/cpu torch; \
    fi
COPY . .
# XGBoost asks for NCCL, but loads it only to train on several GPUs.
RUN pip install -c constraints.txt . \
    && if [ "$DEVICE" = cpu ]; then pip uninstall -y nvidia-nccl-cu12; fi

FROM python:3.11-slim-bookworm

COPY --from=build /opt/plurisk /opt/plurisk
RUN useradd --uid 10001 --no-create-home --home-dir /tmp plurisk \
    && install -d -o plurisk -m 700 /data
# The install is read-only to its user, so numba needs another place for its compiled kernels.
ENV PATH=/opt/plurisk/bin:$PATH NUMBA_CACHE_DIR=/tmp/numba PLURISK_DATA_DIR=/data
USER 10001
EXPOSE 8000
CMD ["plurisk", "serve", "--host", "0.0.0.0"]
