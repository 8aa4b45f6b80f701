// Node.js loads this as it starts in the base's checkout. It logs each file that is read in the candidate's working
// tree, modules too, for flipgate to judge.
const fs = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");

const candidate = process.env.FLIPGATE_CANDIDATE_ROOT + path.sep;
const installed = `${path.sep}node_modules${path.sep}`;
const readLog = process.env.FLIPGATE_READ_LOG;

function log(file) {
  try {
    const real = fs.realpathSync.native(file instanceof URL ? fileURLToPath(file) : file);
    if (real.startsWith(candidate) && !real.includes(installed)) {
      fs.appendFileSync(readLog, `${real.slice(candidate.length)}\0`);
    }
  } catch {
    // It is a file descriptor, or there is no such file. The read itself deals with either.
  }
}

for (const [owner, name] of [[fs, "readFileSync"], [fs, "readFile"], [fs, "createReadStream"], [fs.promises, "readFile"]]) {
  const read = owner[name];
  owner[name] = function (file, ...rest) {
    log(file);
    return read.call(this, file, ...rest);
  };
}
require("module").syncBuiltinESMExports();
