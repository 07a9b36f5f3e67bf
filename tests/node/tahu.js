// Reads a JSON list of base64 Sparkplug B payloads, and writes them as Eclipse Tahu decodes them.
// With the argument "encode" it goes the other way.
const tahu = require("sparkplug-payload").get("spBv1.0");

const decode = (text) => tahu.decodePayload(Buffer.from(text, "base64"));
const encode = (payload) => Buffer.from(tahu.encodePayload(payload)).toString("base64");
const longsAsNumbers = (key, value) => (value?.toNumber ? value.toNumber() : value);

const input = JSON.parse(require("fs").readFileSync(0, "utf8"));
const output = input.map(process.argv[2] === "encode" ? encode : decode);
process.stdout.write(JSON.stringify(output, longsAsNumbers));
