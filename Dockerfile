# docker build -t hxman . && docker run -p 8000:8000 -e HXMAN_TOKEN -v hxman:/data hxman
FROM python:3.12-slim

COPY slim /source/slim
COPY src /source/src
RUN pip install --no-cache-dir '/source/slim[opensearch,parquet]'
RUN useradd --uid 10001 --home-dir /data --create-home hxman

USER 10001
WORKDIR /data
VOLUME /data
ENV HOME=/data HXMAN_COLLECTION=/data/collection
EXPOSE 8000
HEALTHCHECK CMD python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/api/health')"
ENTRYPOINT ["hxman"]
CMD ["serve", "--host", "0.0.0.0"]
