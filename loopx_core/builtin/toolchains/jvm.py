"""Java and Kotlin, with Maven or Gradle."""

from loopx_core import Conventions, Manifest, Toolchain

_MAVEN = ("pom.xml", ".mvn")
_GRADLE = ("*.gradle", "*.gradle.kts", "gradle.properties")


class JVM(Toolchain):
    manifest = Manifest(api_version=1, summary="Java and Kotlin, with Maven or Gradle")
    conventions = Conventions(
        sources=("*.java", "*.kt"),
        tests=("*Test.java", "*Tests.java", "*Test.kt"),
        read_by={"mvn": _MAVEN, "mvnw": _MAVEN, "gradle": _GRADLE, "gradlew": _GRADLE},
        caches=("target", ".gradle"),
    )
