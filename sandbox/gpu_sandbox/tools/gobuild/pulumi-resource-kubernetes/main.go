// Serves the Pulumi Kubernetes provider. Upstream's own entry point embeds generated files that
// its Go module does not hold; a Python program needs neither of them.
package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() {
	provider.Serve("kubernetes", "4.25.0", []byte("{}"), nil)
}
