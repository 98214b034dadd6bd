// SPDX-License-Identifier: MIT
/* library_user {gpu | probe | GID_INDEX} */
int fail_as_library(const char *mistake);

int main(int argc, char **argv)
{
	return argc == 2 ? fail_as_library(argv[1]) : 2;
}
