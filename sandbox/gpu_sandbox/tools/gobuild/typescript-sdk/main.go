// Writes a package's TypeScript SDK with Pulumi's own generator: typescript-sdk SCHEMA FOLDER.
// It stands in for `pulumi package gen-sdk` where the Node language host cannot be had.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

// The generator counts on filepath.Rel("types", "") giving "../.". A newer Go gives "..", and it then loses a level.
var fromSubfolder = strings.NewReplacer(`"./types/`, `"../types/`, `"./utilities"`, `"../utilities"`)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	text, err := os.ReadFile(os.Args[1])
	check(err)
	var spec schema.PackageSpec
	check(json.Unmarshal(text, &spec))
	pkg, err := schema.ImportSpec(spec, map[string]schema.Language{"nodejs": nodejs.Importer}, schema.ValidationOptions{})
	check(err)
	files, err := nodejs.GeneratePackage("pulumi", pkg, nil, nil, false, nil)
	check(err)
	for name, content := range files {
		if filepath.Dir(name) == "types" {
			content = []byte(fromSubfolder.Replace(string(content)))
		}
		path := filepath.Join(os.Args[2], name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, content, 0o644))
	}
}
