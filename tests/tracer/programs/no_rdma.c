// SPDX-License-Identifier: MIT
/* Ends with a status that a test can tell from ibvtrace's own. */
int main(void)
{
	return 7;
}
