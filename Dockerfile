FROM python:3.11-slim AS build
WORKDIR /app/source
COPY pyproject.toml constraints.txt README.md LICENSE calldebug_bot.py ./
COPY bot bot
COPY handlers handlers
COPY store store
COPY formatters formatters
COPY domain domain
COPY client/calldebug client/calldebug
RUN python3 -m venv /app/venv \
    && /app/venv/bin/pip install --quiet --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /app/venv /app/venv
RUN install --directory --owner 10001 --group 10001 /data
ENV PATH=/app/venv/bin:$PATH HOME=/data XDG_DATA_HOME=/data PYTHONUNBUFFERED=1 \
    CALL_HOST=0.0.0.0 CALL_PORT=8787
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8787
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client, os; bot = http.client.HTTPConnection('127.0.0.1', int(os.environ['CALL_PORT'])); bot.request('GET', '/healthz'); raise SystemExit(bot.getresponse().status != 200)"]
ENTRYPOINT ["calldebug-bot"]
CMD ["serve"]
