// `calldebug-bot run` has every Node process load this. An older Node couldn't parse the recorder.
if (parseInt(process.versions.node, 10) >= 18) require("../recorder.cjs");
