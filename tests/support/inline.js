// Runs a compiled program through the Automation API, which needs no Node language host: node inline.js COMMAND.
const { LocalWorkspace } = require("@pulumi/pulumi/automation");

async function main(command) {
    const program = async () => require("./bin/index.js");
    const names = { projectName: "gpu-platform-typescript", stackName: "test", program };
    const stack = await LocalWorkspace.selectStack(names, { workDir: __dirname });
    const result = await stack[command]({ expectNoChanges: command === "preview" });
    console.log(result.stdout);
}

main(process.argv[2]).catch((error) => {
    console.error(error.message);
    process.exit(1);
});
