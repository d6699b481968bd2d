<?php
// SPDX-License-Identifier: BSD-2-Clause
App\stop();
