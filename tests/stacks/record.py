"""Run each stack for real against the scripted model, and save the spans that it exports.

    python -m tests.stacks.record FOLDER [NAME...]

The stacks are installed under FOLDER, which should be outside the checkout.
"""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.stacks.scripted_model import scripted_model

HERE = Path(__file__).parent
PYTHON_EXPORTER = "opentelemetry-sdk opentelemetry-exporter-otlp-proto-http"
NODE_EXPORTER = "zod @opentelemetry/sdk-trace-node @opentelemetry/exporter-trace-otlp-http"
PACKAGES = {
    "smolagents": "smolagents[openai]==1.26.0 openinference-instrumentation-smolagents==0.1.43",
    "crewai": "crewai==1.15.44 openinference-instrumentation-crewai==1.1.21 "
    "openinference-instrumentation-openai==0.1.81",
    "google-adk": "google-adk==2.17.1 openai",
    "strands": "strands-agents[openai]==1.70.0",
    "langgraph": "langgraph==1.3.6 langchain-openai==1.8.11 "
    "openinference-instrumentation-langchain==0.1.90",
    "loops": "openai==3.76.1 anthropic==2.25.0 openinference-instrumentation-openai==0.1.81 "
    "openinference-instrumentation-anthropic==3.1.0 "
    "opentelemetry-instrumentation-anthropic==0.62.4",
    "vercel-ai-5": "ai@5.0.299 @ai-sdk/openai@2",
    "vercel-ai-7": "ai@7.1.5 @ai-sdk/otel@1.0.185 @ai-sdk/openai@3",
}
# Each repeats a graph's whole state, which is left out of the recording.
BULKY = ("Prompt", "RunnableSequence", "call_model", "should_continue", "tools")
WITH_CONTENT = {
    "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY",
}
# Each recording: its packages, its program with any argument, and its settings.
RECORDINGS = {
    "smolagents": ("smolagents", "with_smolagents.py", {}),
    "crewai": ("crewai", "with_crewai.py", {}),
    "google-adk": ("google-adk", "with_google_adk.py", WITH_CONTENT),
    "google-adk-schema-1": (
        "google-adk", "with_google_adk.py", {"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1"},
    ),
    "strands": ("strands", "with_strands.py", {}),
    "langgraph": ("langgraph", "with_langgraph.py", {}),
    "vercel-ai-5": ("vercel-ai-5", "with_vercel_ai.mjs", {}),
    "vercel-ai-7": ("vercel-ai-7", "with_vercel_ai.mjs", {}),
    "openai": ("loops", "with_openai.py", {}),
    "anthropic": (
        "loops",
        "with_anthropic.py openinference.instrumentation.anthropic:AnthropicInstrumentor", {},
    ),
    "anthropic-openllmetry": (
        "loops",
        "with_anthropic.py opentelemetry.instrumentation.anthropic:AnthropicInstrumentor", {},
    ),
}  # fmt: skip


def environment(model_url, home):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OPENAI_BASE_URL": f"{model_url}/v1",
        "ANTHROPIC_BASE_URL": model_url,
        "OPENAI_API_KEY": "none",
        "ANTHROPIC_API_KEY": "none",
        "OTEL_EXPORTER_OTLP_ENDPOINT": model_url,
        "OTEL_SERVICE_NAME": "shop",
        "CREWAI_DISABLE_TELEMETRY": "true",
        "CREWAI_DISABLE_VERSION_CHECK": "true",
        "CREWAI_TRACING_ENABLED": "false",
        "HF_HUB_OFFLINE": "1",
        "LANGSMITH_TRACING": "false",
    }


def installed(folder, packages, program):
    """The command that runs the program, after installing what it needs."""
    place, wanted = folder / packages, PACKAGES[packages]
    if program.endswith(".mjs"):
        if not place.exists():
            names = f"{wanted} {NODE_EXPORTER}".split()
            subprocess.run(["npm", "install", "--prefix", place, *names], check=True)
        return ["node", shutil.copy(HERE / "programs" / program, place)]
    python = place / "bin" / "python"
    if not place.exists():
        subprocess.run([sys.executable, "-m", "venv", place], check=True)
        names = f"{wanted} {PYTHON_EXPORTER}".split()
        subprocess.run([python, "-m", "pip", "install", *names], check=True)
    return [python, HERE / "programs" / program]


def scopes_of(content_type, body):
    if "json" in content_type:
        request = json.loads(body)
    else:
        request = MessageToDict(
            ExportTraceServiceRequest.FromString(body), use_integers_for_enums=True
        )
    for resource in request["resourceSpans"]:
        for scope in resource["scopeSpans"]:
            for span in scope["spans"] if "json" not in content_type else ():
                for key in {"traceId", "spanId", "parentSpanId"} & span.keys():
                    span[key] = base64.b64decode(span[key]).hex()
            for span in scope["spans"]:
                if span["name"] in BULKY:
                    pairs = span["attributes"]
                    span["attributes"] = [p for p in pairs if not p["key"].endswith("put.value")]
            yield scope


def without_paths(text):
    """Keep the last two frames of each traceback, and no folder of the machine that ran it."""
    frame = r'  File \\"[^"]*", line \d+, in [^\\]*\\n(?:    (?:[^\\]|\\[^n])*+\\n)*(?:\\n)*'
    text = re.sub(rf"(?:{frame})+((?:{frame}){{2}})", r"\1", text)
    return re.sub(
        r"(?<![\w/:.])(?:file://)?(?:/[\w.@-]+){2,}/(?=[\w.-]+\.(?:py|m?js))", "/srv/", text
    )


def record(folder, name):
    packages, command, settings = RECORDINGS[name]
    program, *arguments = command.split()
    with scripted_model() as (url, exported), tempfile.TemporaryDirectory() as home:
        subprocess.run(
            [*installed(folder, packages, program), *arguments],
            env=environment(url, home) | settings,
            cwd=home,
            stdin=subprocess.DEVNULL,
            check=True,
        )
    scopes = [scope for export in exported for scope in scopes_of(*export)]
    text = json.dumps({"resourceSpans": [{"scopeSpans": scopes}]}, separators=(",", ":"))
    text = without_paths(text).replace('{"traceId"', '\n{"traceId"')
    (HERE / "recordings" / f"{name}.json").write_text(text + "\n")


if __name__ == "__main__":
    for name in sys.argv[2:] or RECORDINGS:
        record(Path(sys.argv[1]).absolute(), name)
