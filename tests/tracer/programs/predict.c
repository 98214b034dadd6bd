// SPDX-License-Identifier: MIT
#include "predict.h"

int main(int argc, char **argv)
{
	for (const struct family *family = families; family->name; family++) {
		if (argc == 2 && !strcmp(argv[1], family->name)) {
			family->run();
			return 0;
		}
	}
	errx(2, "no such family");
}
