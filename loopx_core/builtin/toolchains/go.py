"""Go. Its own tools fetch the modules that `go.sum` names."""

from loopx_core import Conventions, Manifest, Toolchain


class Go(Toolchain):
    manifest = Manifest(api_version=1, summary="Go")
    conventions = Conventions(
        sources=("*.go",),
        tests=("*_test.go", "testdata"),
        takes_over=r"(?m)^func TestMain\(",
        lock_files=("go.mod", "go.sum"),
        folder_variables=("GOPATH", "GOBIN", "GOTMPDIR"),
        in_home=("~/go/pkg/mod", "~/sdk"),
        cannot_start=(
            r"(?m)^(pattern \S+ directory prefix \S+ does not contain main module"
            r"|go: (go\.mod file not found|cannot find main module)).*$"
        ),
    )
